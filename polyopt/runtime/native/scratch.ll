; Scratch memory. Small blocks come straight from the C library. Large ones are rounded up to one of
; four sizes in each octave and kept on a shelf, so that the next call finds their pages mapped.
;
; The shelf has no lock, which makes it safe across fork. An entry is a block's address, with its
; size class in the low 12 bits.

@shelf = internal global [$SHELF_SLOTS x i64] zeroinitializer, align 128
@shelf_cursor = internal global i64 0  ; the slot to fill next, which holds the oldest entry
@shelf_bytes = internal global i64 0

; Returns null, and stops the call, if there is no such memory.
define ptr @polyopt.allocate(ptr %call, i64 %count, i64 %element_size) {
entry:
  %request = alloca [2 x i64]
  %most = udiv i64 u0x2000000000000000, %element_size
  %absurd = icmp ugt i64 %count, %most
  br i1 %absurd, label %fail, label %sort
sort:
  %bytes = mul i64 %count, %element_size
  %is_small = icmp ult i64 %bytes, $SHELVED_BYTES
  br i1 %is_small, label %small, label %large
small:
  %some = call i64 @llvm.umax.i64(i64 %bytes, i64 1)
  %small_block = call ptr @aligned(i64 64, i64 %some)
  br label %check
large:
  %large_block = call ptr @large_block(i64 %bytes)
  br label %check
check:
  %block = phi ptr [%small_block, %small], [%large_block, %large]
  %refused = icmp eq ptr %block, null
  br i1 %refused, label %fail, label %done
done:
  ret ptr %block
fail:
  store i64 %count, ptr %request
  %size.at = getelementptr i64, ptr %request, i64 1
  store i64 %element_size, ptr %size.at
  call void @polyopt.stop(ptr %call, i64 $OUT_OF_MEMORY, ptr %request, i64 2)
  ret ptr null
}

define void @polyopt.release(ptr %block, i64 %count, i64 %element_size) {
entry:
  %bytes = mul i64 %count, %element_size
  %is_small = icmp ult i64 %bytes, $SHELVED_BYTES
  %is_vast = icmp ugt i64 %bytes, $SHELF_BYTES
  %unwanted = or i1 %is_small, %is_vast
  br i1 %unwanted, label %free, label %shelve
free:
  call void @free(ptr %block)
  ret void
shelve:
  %class = call i64 @size_class(i64 %bytes)
  %capacity = call i64 @capacity(i64 %class)
  atomicrmw add ptr @shelf_bytes, i64 %capacity monotonic
  %address = ptrtoint ptr %block to i64
  %item = or i64 %address, %class
  %cursor = atomicrmw add ptr @shelf_cursor, i64 1 monotonic
  call void @replace(i64 %cursor, i64 %item)
  br label %weigh
weigh:
  %step = phi i64 [1, %shelve], [%step.next, %evict]
  %held = load atomic i64, ptr @shelf_bytes monotonic, align 8
  %heavy = icmp ugt i64 %held, $SHELF_BYTES
  %others = icmp ult i64 %step, $SHELF_SLOTS
  %trim = and i1 %heavy, %others
  br i1 %trim, label %evict, label %done
evict:
  %oldest = add i64 %cursor, %step
  call void @replace(i64 %oldest, i64 0)
  %step.next = add i64 %step, 1
  br label %weigh
done:
  ret void
}

declare ptr @PyCapsule_New(ptr, ptr, ptr)
declare ptr @PyCapsule_GetPointer(ptr, ptr)
declare ptr @PyCapsule_GetContext(ptr)
declare i32 @PyCapsule_SetContext(ptr, ptr)

; A Python object that releases a result's block when it is collected, or null. Needs the GIL.
; Its pointer, which may not be null, stands for one more than the bytes.
define ptr @polyopt.own(ptr %block, i64 %bytes) {
entry:
  %more = add i64 %bytes, 1
  %pointer = inttoptr i64 %more to ptr
  %capsule = call ptr @PyCapsule_New(ptr %pointer, ptr null, ptr @disown)
  %refused = icmp eq ptr %capsule, null
  br i1 %refused, label %fail, label %done
fail:
  call void @polyopt.release(ptr %block, i64 %bytes, i64 1)
  ret ptr null
done:
  call i32 @PyCapsule_SetContext(ptr %capsule, ptr %block)
  ret ptr %capsule
}

define internal void @disown(ptr %capsule) {
  %pointer = call ptr @PyCapsule_GetPointer(ptr %capsule, ptr null)
  %more = ptrtoint ptr %pointer to i64
  %bytes = sub i64 %more, 1
  %block = call ptr @PyCapsule_GetContext(ptr %capsule)
  call void @polyopt.release(ptr %block, i64 %bytes, i64 1)
  ret void
}

define internal ptr @large_block(i64 %bytes) {
entry:
  %class = call i64 @size_class(i64 %bytes)
  %capacity = call i64 @capacity(i64 %class)
  br label %look
look:
  %slot = phi i64 [0, %entry], [%next, %move_on]
  %item.at = getelementptr i64, ptr @shelf, i64 %slot
  %item = load atomic i64, ptr %item.at monotonic, align 8
  %item_class = and i64 %item, 4095
  %fits = icmp eq i64 %item_class, %class
  br i1 %fits, label %take, label %move_on
take:
  %swap = cmpxchg ptr %item.at, i64 %item, i64 0 acquire monotonic
  %taken = extractvalue {i64, i1} %swap, 1
  br i1 %taken, label %reuse, label %move_on
reuse:
  atomicrmw sub ptr @shelf_bytes, i64 %capacity monotonic
  %address = and i64 %item, -4096
  %old = inttoptr i64 %address to ptr
  ret ptr %old
move_on:
  %next = add i64 %slot, 1
  %more = icmp ult i64 %next, $SHELF_SLOTS
  br i1 %more, label %look, label %fresh
fresh:
  %is_vast = icmp ugt i64 %bytes, $SHELF_BYTES
  %size = select i1 %is_vast, i64 %bytes, i64 %capacity
  %is_huge = icmp uge i64 %size, $HUGE_PAGE
  %alignment = select i1 %is_huge, i64 $HUGE_PAGE, i64 4096
  %new = call ptr @aligned(i64 %alignment, i64 %size)
  %granted = icmp ne ptr %new, null
  %advisable = and i1 %is_huge, %granted
  br i1 %advisable, label %advise, label %done
advise:
  call i32 @madvise(ptr %new, i64 %size, i32 $MADV_HUGEPAGE)
  br label %done
done:
  ret ptr %new
}

; Puts an entry, or none, in a slot, and frees the block that was there.
define internal void @replace(i64 %position, i64 %item) {
entry:
  %slot = urem i64 %position, $SHELF_SLOTS
  %item.at = getelementptr i64, ptr @shelf, i64 %slot
  %old = atomicrmw xchg ptr %item.at, i64 %item acq_rel
  %vacant = icmp eq i64 %old, 0
  br i1 %vacant, label %done, label %free
free:
  %class = and i64 %old, 4095
  %capacity = call i64 @capacity(i64 %class)
  atomicrmw sub ptr @shelf_bytes, i64 %capacity monotonic
  %address = and i64 %old, -4096
  %block = inttoptr i64 %address to ptr
  call void @free(ptr %block)
  br label %done
done:
  ret void
}

; A size class is a tiny float, rounded up: an exponent above a mantissa of four bits, from 5 to 8.
define internal i64 @size_class(i64 %bytes) alwaysinline {
  %less = sub i64 %bytes, 1
  %zeros = call i64 @llvm.ctlz.i64(i64 %less, i1 false)
  %exponent = sub i64 61, %zeros
  %floor = lshr i64 %less, %exponent
  %mantissa = add i64 %floor, 1
  %high = shl i64 %exponent, 4
  %class = or i64 %high, %mantissa
  ret i64 %class
}

define internal i64 @capacity(i64 %class) alwaysinline {
  %mantissa = and i64 %class, 15
  %exponent = lshr i64 %class, 4
  %capacity = shl i64 %mantissa, %exponent
  ret i64 %capacity
}

define internal ptr @aligned(i64 %alignment, i64 %bytes) {
  %block.at = alloca ptr
  %error = call i32 @posix_memalign(ptr %block.at, i64 %alignment, i64 %bytes)
  %granted = icmp eq i32 %error, 0
  %block = load ptr, ptr %block.at
  %result = select i1 %granted, ptr %block, ptr null
  ret ptr %result
}
