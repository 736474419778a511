; Threads and clocks from the C library.

declare i32 @clock_gettime(i32, ptr)
declare ptr @calloc(i64, i64)
declare void @free(ptr)
declare i32 @madvise(ptr, i64, i32)
declare i32 @posix_memalign(ptr, i64, i64)
declare i64 @pread(i32, ptr, i64, i64)
declare i32 @pthread_attr_destroy(ptr)
declare i32 @pthread_attr_init(ptr)
declare i32 @pthread_attr_setstacksize(ptr, i64)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i64 @pthread_self()
declare i32 @pthread_sigmask(i32, ptr, ptr)
declare i32 @sched_yield()
declare i32 @sigfillset(ptr)

; Starts a thread that never ends, and returns whether that worked. It blocks every signal, so that
; they still reach the threads that the program knows about.
define internal i1 @spawn(ptr %function, ptr %argument) noinline {
  %thread = alloca i64
  %attributes = alloca [32 x i64]  ; larger than any pthread_attr_t or sigset_t
  %all = alloca [32 x i64]
  %usual = alloca [32 x i64]
  call i32 @pthread_attr_init(ptr %attributes)
  call i32 @pthread_attr_setstacksize(ptr %attributes, i64 $STACK_BYTES)
  call i32 @sigfillset(ptr %all)
  call i32 @pthread_sigmask(i32 $SIG_SETMASK, ptr %all, ptr %usual)
  %error = call i32 @pthread_create(ptr %thread, ptr %attributes, ptr %function, ptr %argument)
  call i32 @pthread_sigmask(i32 $SIG_SETMASK, ptr %usual, ptr null)
  call i32 @pthread_attr_destroy(ptr %attributes)
  %started = icmp eq i32 %error, 0
  ret i1 %started
}

; The number of bytes read from a file, or -1.
define i64 @polyopt.read(ptr %call, i64 %file, i64 %to, i64 %bytes, i64 %offset) {
  %descriptor = trunc i64 %file to i32
  %target = inttoptr i64 %to to ptr
  %count = call i64 @pread(i32 %descriptor, ptr %target, i64 %bytes, i64 %offset)
  ret i64 %count
}

; Nanoseconds.
define internal i64 @now() noinline {
  %time = alloca {i64, i64}
  call i32 @clock_gettime(i32 $CLOCK_MONOTONIC, ptr %time)
  %pair = load {i64, i64}, ptr %time
  %seconds = extractvalue {i64, i64} %pair, 0
  %fraction = extractvalue {i64, i64} %pair, 1
  %whole = mul i64 %seconds, 1000000000
  %now = add i64 %whole, %fraction
  ret i64 %now
}

define internal i1 @elapsed(i64 %since, i64 %nanoseconds) {
  %now = call i64 @now()
  %passed = sub i64 %now, %since
  %elapsed = icmp sgt i64 %passed, %nanoseconds
  ret i1 %elapsed
}

; Tells the core that this is a spin loop.
define internal void @relax() alwaysinline {
  call void $RELAX
  ret void
}
