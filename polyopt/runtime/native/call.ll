; One call of a kernel: how it starts, how it stops early, and how Python's signal handlers run.
;
; Python runs signal handlers only on its main thread, with the GIL. A watcher thread therefore
; raises a flag at intervals in the main thread's call, whose next poll takes the GIL and lets
; Python look. No signal handler is installed or replaced.

%Call = type {
  i32,                   ; 0 attention: all that a poll loads. Bit 0 is a tick, bit 1 is "stopped"
  i32,                   ; 1 threads
  i64,                   ; 2 status: 0, a fault's number from 1, or a negative reason
  [$MAX_REPORTED x i64], ; 3 the values reported with the status
  ptr,                   ; 4 the caller's Python thread state
  i64,                   ; 5 wavefront cells finished
  i64                    ; 6 wavefront cells in all
}

; The main thread's record is static, so that other threads can touch it at any time.
@main_call = internal global %Call zeroinitializer, align 128
@main_busy = internal global i32 0, align 128
@main_thread = internal global i64 0

@watcher = internal global i32 0  ; 0 not started, 1 parked, 2 ticking
@unwatched_since = internal global i64 0
@unwatched_polls = internal global i64 0

declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare i32 @PyErr_CheckSignals()
declare ptr @PyErr_Occurred()
declare ptr @PyBytes_FromStringAndSize(ptr, i64)

define void @polyopt.start(i64 %main_thread) {
  store i64 %main_thread, ptr @main_thread
  ret void
}

; Called with the GIL. Returns the status and its values as bytes, which are empty after success,
; or null if a signal handler raised.
define ptr @polyopt.run(ptr %kernel, ptr %frame, i32 %threads) {
entry:
  %own_call = alloca %Call, align 128
  %on_main = call i1 @on_main_thread()
  %busy = load atomic i32, ptr @main_busy monotonic, align 4
  %free = icmp eq i32 %busy, 0  ; not so when a signal handler calls a kernel
  %watched = and i1 %on_main, %free
  %call = select i1 %watched, ptr @main_call, ptr %own_call
  store atomic i32 0, ptr %call monotonic, align 4
  %threads.at = getelementptr %Call, ptr %call, i32 0, i32 1
  store i32 %threads, ptr %threads.at
  %status.at = getelementptr %Call, ptr %call, i32 0, i32 2
  store i64 0, ptr %status.at
  %finished.at = getelementptr %Call, ptr %call, i32 0, i32 5
  store i64 0, ptr %finished.at
  %cells.at = getelementptr %Call, ptr %call, i32 0, i32 6
  store i64 0, ptr %cells.at
  br i1 %watched, label %announce, label %run
announce:
  store atomic i32 1, ptr @main_busy seq_cst, align 4
  %watcher = load atomic i32, ptr @watcher seq_cst, align 4
  %ticking = icmp eq i32 %watcher, 2
  br i1 %ticking, label %run, label %unwatched
unwatched:
  ; Leave it to a poll to rouse the watcher.
  %now = call i64 @now()
  store i64 %now, ptr @unwatched_since
  store atomic i32 1, ptr %call monotonic, align 4
  br label %run
run:
  %python = call ptr @PyEval_SaveThread()
  %python.at = getelementptr %Call, ptr %call, i32 0, i32 4
  store ptr %python, ptr %python.at
  call void %kernel(ptr %frame, ptr %call)
  call void @PyEval_RestoreThread(ptr %python)
  br i1 %watched, label %retire, label %finish
retire:
  store atomic i32 0, ptr @main_busy monotonic, align 4
  br label %finish
finish:
  %error = call ptr @PyErr_Occurred()
  %raised = icmp ne ptr %error, null
  br i1 %raised, label %raise, label %report
raise:
  ret ptr null
report:
  %status = load i64, ptr %status.at
  %succeeded = icmp eq i64 %status, 0
  %size = select i1 %succeeded, i64 0, i64 $REPORT_BYTES
  %bytes = call ptr @PyBytes_FromStringAndSize(ptr %status.at, i64 %size)
  ret ptr %bytes
}

; Stops the call on every thread. The first reason given is the one reported.
define void @polyopt.stop(ptr %call, i64 %status, ptr %values, i64 %count) {
entry:
  %status.at = getelementptr %Call, ptr %call, i32 0, i32 2
  %swap = cmpxchg ptr %status.at, i64 0, i64 %status seq_cst seq_cst
  %first = extractvalue {i64, i1} %swap, 1
  br i1 %first, label %record, label %flag
record:
  %values.at = getelementptr %Call, ptr %call, i32 0, i32 3
  %size = mul i64 %count, 8
  call void @llvm.memcpy.p0.p0.i64(ptr %values.at, ptr %values, i64 %size, i1 false)
  br label %flag
flag:
  atomicrmw or ptr %call, i32 2 seq_cst
  ret void
}

; The slow path of a poll. Returns whether the call has stopped.
define zeroext i1 @polyopt.attend(ptr %call) noinline {
entry:
  %stopped = call i1 @stopped(ptr %call)
  br i1 %stopped, label %done, label %tick
tick:
  %on_main = call i1 @on_main_thread()
  br i1 %on_main, label %main, label %done
main:
  %watcher = load atomic i32, ptr @watcher seq_cst, align 4
  switch i32 %watcher, label %signals [i32 0, label %absent  i32 1, label %parked]
absent:
  ; A process that only makes a few short calls never gets a thread.
  %polls = atomicrmw add ptr @unwatched_polls, i64 1 monotonic
  %many = icmp ugt i64 %polls, $UNWATCHED_POLLS
  %since = load i64, ptr @unwatched_since
  %long = call i1 @elapsed(i64 %since, i64 $TICK_NS)
  %needed = or i1 %many, %long
  br i1 %needed, label %start, label %done
start:
  store atomic i32 2, ptr @watcher seq_cst, align 4
  call i1 @spawn(ptr @watch, ptr null)
  br label %signals
parked:
  atomicrmw and ptr %call, i32 -2 seq_cst
  store atomic i32 2, ptr @watcher seq_cst, align 4
  call void @wake(ptr @watcher)
  br label %done
signals:
  atomicrmw and ptr %call, i32 -2 seq_cst
  %python.at = getelementptr %Call, ptr %call, i32 0, i32 4
  %python = load ptr, ptr %python.at
  call void @PyEval_RestoreThread(ptr %python)
  %outcome = call i32 @PyErr_CheckSignals()
  call ptr @PyEval_SaveThread()
  %raised = icmp ne i32 %outcome, 0
  br i1 %raised, label %interrupt, label %done
interrupt:
  call void @polyopt.stop(ptr %call, i64 $INTERRUPTED, ptr null, i64 0)
  br label %done
done:
  %result = call i1 @stopped(ptr %call)
  ret i1 %result
}

define internal i1 @poll(ptr %call) alwaysinline {
entry:
  %attention = load atomic i32, ptr %call monotonic, align 4
  %quiet = icmp eq i32 %attention, 0
  br i1 %quiet, label %carry_on, label %attend
carry_on:
  ret i1 false
attend:
  %stopped = call i1 @polyopt.attend(ptr %call)
  ret i1 %stopped
}

define internal i1 @stopped(ptr %call) alwaysinline {
  %attention = load atomic i32, ptr %call acquire, align 4
  %stopped = icmp uge i32 %attention, 2
  ret i1 %stopped
}

define internal i1 @on_main_thread() alwaysinline {
  %self = call i64 @pthread_self()
  %main = load i64, ptr @main_thread
  %same = icmp eq i64 %self, %main
  ret i1 %same
}

; The watcher parks before it looks at @main_busy, and a call sets that before it looks at
; @watcher, so at least one of them sees the other.
define internal ptr @watch(ptr %unused) {
entry:
  br label %sleep
sleep:
  call void @sleep_while(ptr @watcher, i32 2, i64 $TICK_NS)
  store atomic i32 1, ptr @watcher seq_cst, align 4
  %busy = load atomic i32, ptr @main_busy seq_cst, align 4
  %idle = icmp eq i32 %busy, 0
  br i1 %idle, label %park, label %tick
tick:
  store atomic i32 2, ptr @watcher seq_cst, align 4
  atomicrmw or ptr @main_call, i32 1 seq_cst
  br label %sleep
park:
  call void @sleep_while(ptr @watcher, i32 1, i64 $FOREVER_NS)
  br label %sleep
}

; Writes the finished and the total wavefront cells of the main thread's call. Needs the GIL.
define void @polyopt.progress(ptr %pair) {
  %busy = load atomic i32, ptr @main_busy monotonic, align 4
  %running = zext i32 %busy to i64
  %finished.at = getelementptr %Call, ptr @main_call, i32 0, i32 5
  %finished = load atomic i64, ptr %finished.at acquire, align 8
  %cells.at = getelementptr %Call, ptr @main_call, i32 0, i32 6
  %cells = load atomic i64, ptr %cells.at acquire, align 8
  %first = mul i64 %finished, %running
  %second = mul i64 %cells, %running
  store i64 %first, ptr %pair
  %second.at = getelementptr i64, ptr %pair, i64 1
  store i64 %second, ptr %second.at
  ret void
}

; In a forked child only the forking thread is left, and it is now Python's main thread.
define void @polyopt.after_fork() {
entry:
  store i32 0, ptr @watcher
  call void @forget_workers()
  %on_main = call i1 @on_main_thread()
  br i1 %on_main, label %same_thread, label %new_thread
same_thread:
  ; If a signal handler forked, the call beneath it goes on and needs a new watcher.
  atomicrmw or ptr @main_call, i32 1 seq_cst
  ret void
new_thread:
  %self = call i64 @pthread_self()
  store i64 %self, ptr @main_thread
  store i32 0, ptr @main_busy
  ret void
}
