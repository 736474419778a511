"""The nest, which is the IR of loops: its tree, its affine sets, and its printer."""
