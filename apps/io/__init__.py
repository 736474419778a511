"""What every application needs to read its input and to write its columns."""
