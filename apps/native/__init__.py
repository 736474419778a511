"""What the native routines of all commands share."""
