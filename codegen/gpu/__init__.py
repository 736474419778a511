"""Code for a GPU: kernels of the low IR, made from nests, and compiled to PTX or for simulation."""
