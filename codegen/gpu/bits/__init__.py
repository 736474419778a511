"""Stream graphs on a GPU, where a warp holds one block of a bit stream."""
