; Sleeping on a word of memory, with Linux's private futexes.

declare i64 @syscall(i64, ...)

; Sleeps if the word holds the value, until it is woken or the time is up. It may return early.
define internal void @sleep_while(ptr %word, i32 %value, i64 %nanoseconds) {
  %limit = alloca {i64, i64}
  %seconds = udiv i64 %nanoseconds, 1000000000
  store i64 %seconds, ptr %limit
  %fraction = urem i64 %nanoseconds, 1000000000
  %fraction.at = getelementptr i64, ptr %limit, i64 1
  store i64 %fraction, ptr %fraction.at
  %expected = zext i32 %value to i64
  call i64 (i64, ...) @syscall(i64 $SYS_FUTEX, ptr %word, i64 128, i64 %expected, ptr %limit)
  ret void
}

; Wakes every thread that sleeps on the word.
define internal void @wake(ptr %word) {
  call i64 (i64, ...) @syscall(i64 $SYS_FUTEX, ptr %word, i64 129, i64 u0x7fffffff)
  ret void
}
