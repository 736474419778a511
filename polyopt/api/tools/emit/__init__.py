"""`emit`: the code for a call, as text."""
