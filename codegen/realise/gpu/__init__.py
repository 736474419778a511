"""The `blocked` layout on a GPU, as a nest whose loops on threads say how it is launched."""
