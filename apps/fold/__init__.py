"""Folding RNA to the most base pairs."""
