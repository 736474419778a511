"""What `profile` found, as plain values and as text."""
