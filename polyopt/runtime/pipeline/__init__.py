"""Runs compiled stream graphs on the thread pool."""
