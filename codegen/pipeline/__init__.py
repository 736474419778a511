"""The native driver of pipelines, the frames of its kernels, and firings as such kernels."""
