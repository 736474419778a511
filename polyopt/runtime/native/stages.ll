; What the pipeline driver needs and the low IR cannot say. Addresses are integers here.

; Calls a kernel on a frame.
define i64 @polyopt.invoke(ptr %call, i64 %kernel, i64 %frame) {
  %function = inttoptr i64 %kernel to ptr
  %slots = inttoptr i64 %frame to ptr
  call void %function(ptr %slots, ptr %call)
  ret i64 0
}

; A poll that leaves it to the caller to stop, as other threads may be waiting for it.
define i64 @polyopt.stopped(ptr %call) {
  %stopped = call i1 @poll(ptr %call)
  %result = zext i1 %stopped to i64
  ret i64 %result
}

define i64 @polyopt.clock(ptr %call) {
  %cycles = call i64 @llvm.readcyclecounter()
  ret i64 %cycles
}

; Reads a word, and with it all that was written before it was published.
define i64 @polyopt.observe(ptr %call, i64 %address) {
  %word = inttoptr i64 %address to ptr
  %value = load atomic i64, ptr %word seq_cst, align 8
  ret i64 %value
}

define i64 @polyopt.publish(ptr %call, i64 %address, i64 %value) {
  %word = inttoptr i64 %address to ptr
  store atomic i64 %value, ptr %word release, align 8
  ret i64 0
}

; Adds to a word, and returns what it held.
define i64 @polyopt.add(ptr %call, i64 %address, i64 %amount) {
  %word = inttoptr i64 %address to ptr
  %before = atomicrmw add ptr %word, i64 %amount seq_cst
  ret i64 %before
}

; Waits until a word has been signalled so many times, which must be fewer than 2^32.
define i64 @polyopt.wait(ptr %call, i64 %address, i64 %times) {
  %counter = inttoptr i64 %address to ptr
  %target = trunc i64 %times to i32
  call void @await(ptr %call, ptr %counter, i32 %target)
  ret i64 0
}

define i64 @polyopt.signal(ptr %call, i64 %address) {
  %counter = inttoptr i64 %address to ptr
  call void @advance(ptr %counter, i32 1)
  ret i64 0
}

define i64 @polyopt.move(ptr %call, i64 %to, i64 %from, i64 %bytes) {
  %target = inttoptr i64 %to to ptr
  %source = inttoptr i64 %from to ptr
  call void @llvm.memmove.p0.p0.i64(ptr %target, ptr %source, i64 %bytes, i1 false)
  ret i64 0
}

define i64 @polyopt.clear(ptr %call, i64 %address, i64 %bytes) {
  %target = inttoptr i64 %address to ptr
  call void @llvm.memset.p0.i64(ptr %target, i8 0, i64 %bytes, i1 false)
  ret i64 0
}
