; Sleeping on a word of memory on macOS, with the calls behind libc++'s atomic wait.

declare i32 @__ulock_wait(i32, ptr, i64, i32)
declare i32 @__ulock_wake(i32, ptr, i64)

; Sleeps if the word holds the value, until it is woken or the time is up. It may return early.
define internal void @sleep_while(ptr %word, i32 %value, i64 %nanoseconds) {
  %expected = zext i32 %value to i64
  %microseconds = udiv i64 %nanoseconds, 1000
  %limit = trunc i64 %microseconds to i32
  call i32 @__ulock_wait(i32 1, ptr %word, i64 %expected, i32 %limit)
  ret void
}

; Wakes every thread that sleeps on the word.
define internal void @wake(ptr %word) {
  call i32 @__ulock_wake(i32 257, ptr %word, i64 0)
  ret void
}
