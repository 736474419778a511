"""What the compiler found and did, for people and for programs."""
