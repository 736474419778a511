"""The layouts: each proposes a plan for one region of a nest."""
