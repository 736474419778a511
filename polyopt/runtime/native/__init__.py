"""The support code that all kernels share, written in LLVM: threads, scratch memory and signals."""
