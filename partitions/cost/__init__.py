"""The cost models, by which the planner chooses among plans."""
