"""Finds where patterns match DNA within k edits: a bit-stream filter, then exact verification."""
