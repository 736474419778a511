"""From LLVM's text to object code, and from that to functions of this process."""
