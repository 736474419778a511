"""The graph IR: kernels joined by streams, which are bit programs or firings."""
