"""The low IR as C11, with OpenMP and the vector extensions of GCC and clang."""
