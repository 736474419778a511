"""What compiled code needs to run: the cache, the JIT and the thread pool."""
