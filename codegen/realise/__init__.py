"""Carrying out a plan: rewriting a nest into the one that the plan describes."""
