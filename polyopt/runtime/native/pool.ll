; The thread pool, which runs one parallel loop at a time.
;
; The iterations are cut into chunks, and each seat is dealt a run of them: the same run each time,
; so that data stays in its core's cache. A thread takes chunks from the front of its own seat, and
; then from the back of the others. The loop ends when its chunks are done, whoever did them, so
; nobody waits for a worker that is late. A worker reads the job only while it holds chunks, which
; is what keeps the job alive.

%Seat = type {
  i64,        ; 0 the chunks left: the first in the low half, the end in the high half
  i32,        ; 1 mail: 0 none, 1 there is a new job, 2 the worker is asleep
  [116 x i8]  ;   the rest of a pair of cache lines
}

%Job = type {
  ptr,  ; 0 void body(closure, call, first, end)
  ptr,  ; 1 closure
  ptr,  ; 2 call
  i64,  ; 3 iterations
  i64,  ; 4 iterations in a chunk
  i64,  ; 5 seats in use
  i32   ; 6 chunks done
}

@seats = internal global [$MAX_THREADS x %Seat] zeroinitializer, align 128
@job = internal global %Job zeroinitializer, align 128
@sleepers = internal global i32 0, align 128  ; threads asleep in @await
@owner = internal global ptr null, align 128  ; the call that is using the pool
@workers = internal global i64 0
@work_alone = internal global i64 0  ; cycles run inline because the workers were asleep

; Runs body over [0, count). Returns whether the call has stopped.
define zeroext i1 @polyopt.parallel(ptr %call, ptr %body, ptr %closure, i64 %count, double %work) {
entry:
  %cycles = call i64 @cycles(double %work)
  %team = call i64 @hire(ptr %call, i64 %count, i64 %cycles)
  %alone = icmp eq i64 %team, 1
  br i1 %alone, label %inline, label %shared
inline:
  call void %body(ptr %closure, ptr %call, i64 0, i64 %count)
  br label %done
shared:
  %worthwhile = udiv i64 %cycles, $CHUNK_CYCLES
  %most = mul i64 %team, $CHUNKS_PER_THREAD
  %chunks = call i64 @llvm.umin.i64(i64 %worthwhile, i64 %most)
  %grain = call i64 @divide_up(i64 %count, i64 %chunks)
  call void @share(ptr %call, ptr %body, ptr %closure, i64 %count, i64 %grain, i64 %team)
  br label %done
done:
  %stopped = call i1 @stopped(ptr %call)
  ret i1 %stopped
}

define internal i64 @cycles(double %work) alwaysinline {
  %whole = call i64 @llvm.fptoui.sat.i64.f64(double %work)
  %cycles = call i64 @llvm.umin.i64(i64 %whole, i64 u0x1000000000000000)
  ret i64 %cycles
}

define internal i64 @divide_up(i64 %positive, i64 %divisor) alwaysinline {
  %less = sub i64 %positive, 1
  %quotient = udiv i64 %less, %divisor
  %result = add i64 %quotient, 1
  ret i64 %result
}

; The number of threads to use, the caller included. If it is more than one, the call now owns the
; pool, and must go on to @share.
define internal i64 @hire(ptr %call, i64 %width, i64 %cycles) {
entry:
  %threads.at = getelementptr %Call, ptr %call, i32 0, i32 1
  %threads.32 = load i32, ptr %threads.at
  %threads = sext i32 %threads.32 to i64
  %allowed = call i64 @llvm.smin.i64(i64 %threads, i64 $MAX_THREADS)
  %usable = call i64 @llvm.smin.i64(i64 %allowed, i64 %width)
  %worthwhile = udiv i64 %cycles, $THREAD_CYCLES
  %wanted = call i64 @llvm.smin.i64(i64 %usable, i64 %worthwhile)
  %several = icmp sgt i64 %wanted, 1
  br i1 %several, label %look, label %alone
look:
  %owner = load atomic ptr, ptr @owner monotonic, align 8
  %free = icmp eq ptr %owner, null
  br i1 %free, label %acquire, label %alone
acquire:
  %swap = cmpxchg ptr @owner, ptr null, ptr %call acquire monotonic
  %acquired = extractvalue {ptr, i1} %swap, 1
  br i1 %acquired, label %weigh, label %alone
weigh:
  ; Waking a worker costs more than a small loop saves, until small loops have added up.
  %started = load i64, ptr @workers
  %none = icmp eq i64 %started, 0
  %mail.at = getelementptr %Seat, ptr @seats, i64 1, i32 1
  %mail = load atomic i32, ptr %mail.at monotonic, align 4
  %asleep = icmp eq i32 %mail, 2
  %cold = or i1 %none, %asleep
  %before = load i64, ptr @work_alone
  %after = add i64 %before, %cycles
  %little = icmp ult i64 %after, $WAKE_CYCLES
  %not_yet = and i1 %cold, %little
  %carried = select i1 %not_yet, i64 %after, i64 0
  store i64 %carried, ptr @work_alone
  br i1 %not_yet, label %give_up, label %count
count:
  %workers = phi i64 [%started, %weigh], [%present, %added]
  %present = add i64 %workers, 1
  %short = icmp slt i64 %present, %wanted
  br i1 %short, label %add, label %settle
add:
  %seat = inttoptr i64 %present to ptr
  %spawned = call i1 @spawn(ptr @serve, ptr %seat)
  br i1 %spawned, label %added, label %settle
added:
  store i64 %present, ptr @workers
  br label %count
settle:
  %team = call i64 @llvm.smin.i64(i64 %present, i64 %wanted)
  %helped = icmp sgt i64 %team, 1
  br i1 %helped, label %hired, label %give_up
hired:
  ret i64 %team
give_up:
  store atomic ptr null, ptr @owner release, align 8
  br label %alone
alone:
  ret i64 1
}

; Deals a loop to the team, takes part, waits for the last chunk and gives up the pool.
define internal void @share(ptr %call, ptr %body, ptr %closure, i64 %count, i64 %grain, i64 %team) {
entry:
  %chunks = call i64 @divide_up(i64 %count, i64 %grain)
  store ptr %body, ptr @job
  store ptr %closure, ptr getelementptr (%Job, ptr @job, i32 0, i32 1)
  store ptr %call, ptr getelementptr (%Job, ptr @job, i32 0, i32 2)
  store i64 %count, ptr getelementptr (%Job, ptr @job, i32 0, i32 3)
  store i64 %grain, ptr getelementptr (%Job, ptr @job, i32 0, i32 4)
  store atomic i64 %team, ptr getelementptr (%Job, ptr @job, i32 0, i32 5) monotonic, align 8
  %done.at = getelementptr %Job, ptr @job, i32 0, i32 6
  store atomic i32 0, ptr %done.at monotonic, align 4
  br label %deal
deal:
  %seat = phi i64 [0, %entry], [%next, %dealt]
  %first = phi i64 [0, %entry], [%end, %dealt]
  %next = add i64 %seat, 1
  %scaled = mul i64 %chunks, %next
  %end = udiv i64 %scaled, %team
  %high = shl i64 %end, 32
  %run = or i64 %high, %first
  %run.at = getelementptr %Seat, ptr @seats, i64 %seat
  store atomic i64 %run, ptr %run.at release, align 8
  %own = icmp eq i64 %seat, 0
  br i1 %own, label %dealt, label %post
post:
  %mail.at = getelementptr %Seat, ptr @seats, i64 %seat, i32 1
  %mail = atomicrmw xchg ptr %mail.at, i32 1 seq_cst
  %asleep = icmp eq i32 %mail, 2
  br i1 %asleep, label %rouse, label %dealt
rouse:
  call void @wake(ptr %mail.at)
  br label %dealt
dealt:
  %more = icmp ult i64 %next, %team
  br i1 %more, label %deal, label %join
join:
  call void @take_part(i64 0)
  %target = trunc i64 %chunks to i32
  call void @await(ptr %call, ptr %done.at, i32 %target)
  store atomic ptr null, ptr @owner release, align 8
  ret void
}

; Empties the thread's own seat and then every other. It takes a quarter of what is left each time,
; which makes few claims and still leaves small pieces for the end.
define internal void @take_part(i64 %own) {
entry:
  %team = load atomic i64, ptr getelementptr (%Job, ptr @job, i32 0, i32 5) monotonic, align 8
  %invited = icmp ult i64 %own, %team
  br i1 %invited, label %visit, label %leave
visit:
  %seat = phi i64 [%own, %entry], [%next, %move_on]
  %taken.before = phi i64 [0, %entry], [%taken, %move_on]
  %run.at = getelementptr %Seat, ptr @seats, i64 %seat
  %at_home = icmp eq i64 %seat, %own
  br label %look
look:
  %taken = phi i64 [%taken.before, %visit], [%taken, %claim], [%taken.after, %work]
  %run = load atomic i64, ptr %run.at monotonic, align 8
  %first = and i64 %run, u0xffffffff
  %end = lshr i64 %run, 32
  %left = sub i64 %end, %first
  %empty = icmp eq i64 %left, 0
  br i1 %empty, label %move_on, label %claim
claim:
  %size = call i64 @divide_up(i64 %left, i64 4)
  %without_front = add i64 %run, %size
  %size.high = shl i64 %size, 32
  %without_back = sub i64 %run, %size.high
  %rest = select i1 %at_home, i64 %without_front, i64 %without_back
  %swap = cmpxchg ptr %run.at, i64 %run, i64 %rest acquire monotonic
  %claimed = extractvalue {i64, i1} %swap, 1
  br i1 %claimed, label %work, label %look
work:
  %back = sub i64 %end, %size
  %from = select i1 %at_home, i64 %first, i64 %back
  call void @run_chunks(i64 %from, i64 %size)
  %taken.after = add i64 %taken, %size
  br label %look
move_on:
  %following = add i64 %seat, 1
  %wraps = icmp eq i64 %following, %team
  %next = select i1 %wraps, i64 0, i64 %following
  %round = icmp eq i64 %next, %own
  br i1 %round, label %tally, label %visit
tally:
  %any = icmp ne i64 %taken, 0
  br i1 %any, label %report, label %leave
report:
  %amount = trunc i64 %taken to i32
  call void @advance(ptr getelementptr (%Job, ptr @job, i32 0, i32 6), i32 %amount)
  br label %leave
leave:
  ret void
}

define internal void @run_chunks(i64 %from, i64 %size) {
entry:
  %call = load ptr, ptr getelementptr (%Job, ptr @job, i32 0, i32 2)
  %stopped = call i1 @poll(ptr %call)
  br i1 %stopped, label %done, label %run
run:
  %body = load ptr, ptr @job
  %closure = load ptr, ptr getelementptr (%Job, ptr @job, i32 0, i32 1)
  %count = load i64, ptr getelementptr (%Job, ptr @job, i32 0, i32 3)
  %grain = load i64, ptr getelementptr (%Job, ptr @job, i32 0, i32 4)
  %first = mul i64 %from, %grain
  %length = mul i64 %size, %grain
  %reach = add i64 %first, %length
  %end = call i64 @llvm.umin.i64(i64 %reach, i64 %count)
  call void %body(ptr %closure, ptr %call, i64 %first, i64 %end)
  br label %done
done:
  ret void
}

; A worker. Between jobs it spins, then offers its core to anything else that can run, then sleeps.
define internal ptr @serve(ptr %argument) {
entry:
  %own = ptrtoint ptr %argument to i64
  %mail.at = getelementptr %Seat, ptr @seats, i64 %own, i32 1
  br label %idle
idle:
  %since = call i64 @now()
  br label %look
look:
  %mail = load atomic i32, ptr %mail.at monotonic, align 4
  %posted = icmp eq i32 %mail, 1
  br i1 %posted, label %work, label %wait
work:
  atomicrmw xchg ptr %mail.at, i32 0 seq_cst
  call void @take_part(i64 %own)
  br label %idle
wait:
  %spun = call i1 @elapsed(i64 %since, i64 $WORKER_SPIN_NS)
  br i1 %spun, label %tired, label %spin
spin:
  call void @relax()
  br label %look
tired:
  %lingered = call i1 @elapsed(i64 %since, i64 $WORKER_LINGER_NS)
  br i1 %lingered, label %sleep, label %yield
yield:
  call i32 @sched_yield()
  br label %look
sleep:
  cmpxchg ptr %mail.at, i32 0, i32 2 seq_cst seq_cst
  call void @sleep_while(ptr %mail.at, i32 2, i64 $FOREVER_NS)
  br label %look
}

; Adds to a counter that other threads may @await.
define internal void @advance(ptr %counter, i32 %amount) {
entry:
  atomicrmw add ptr %counter, i32 %amount seq_cst
  %sleepers = load atomic i32, ptr @sleepers seq_cst, align 4
  %any = icmp ne i32 %sleepers, 0
  br i1 %any, label %rouse, label %done
rouse:
  call void @wake(ptr %counter)
  br label %done
done:
  ret void
}

; Waits until a counter reaches the target, even if the call has stopped. Sleeping soon matters on a
; busy machine: it frees this core for the thread that is being waited for.
define internal void @await(ptr %call, ptr %counter, i32 %target) {
entry:
  %initial = load atomic i32, ptr %counter acquire, align 4
  %ready = icmp uge i32 %initial, %target
  br i1 %ready, label %done, label %begin
begin:
  %since = call i64 @now()
  br label %spin
spin:
  call void @relax()
  br label %look
look:
  %value = load atomic i32, ptr %counter acquire, align 4
  %reached = icmp uge i32 %value, %target
  br i1 %reached, label %done, label %wait
wait:
  %spun = call i1 @elapsed(i64 %since, i64 $AWAIT_SPIN_NS)
  br i1 %spun, label %sleep, label %spin
sleep:
  atomicrmw add ptr @sleepers, i32 1 seq_cst
  call void @sleep_while(ptr %counter, i32 %value, i64 $NAP_NS)
  atomicrmw sub ptr @sleepers, i32 1 seq_cst
  call i1 @poll(ptr %call)
  %status.at = getelementptr %Call, ptr %call, i32 0, i32 2
  %status = load atomic i64, ptr %status.at monotonic, align 8
  %orphaned = icmp eq i64 %status, $FORKED
  br i1 %orphaned, label %done, label %look
done:
  ret void
}

; After a fork, in the child. A loop that was running has lost its other threads and cannot finish.
define internal void @forget_workers() {
entry:
  call void @llvm.memset.p0.i64(ptr @seats, i8 0, i64 $SEATS_BYTES, i1 false)
  store i64 0, ptr @workers
  store i32 0, ptr @sleepers
  %owner = atomicrmw xchg ptr @owner, ptr null seq_cst
  %on_main = call i1 @on_main_thread()
  %main_owns = icmp eq ptr %owner, @main_call
  %survives = and i1 %on_main, %main_owns
  br i1 %survives, label %abandon, label %done
abandon:
  store i64 $FORKED, ptr getelementptr (%Call, ptr @main_call, i32 0, i32 2)
  atomicrmw or ptr @main_call, i32 2 seq_cst
  br label %done
done:
  ret void
}
