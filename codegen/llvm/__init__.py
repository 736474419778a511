"""LLVM from the low IR, and object code from that."""
