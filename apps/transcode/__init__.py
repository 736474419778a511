"""Transcoders as stream pipelines: UTF-8 to UTF-16, and base64 both ways."""
