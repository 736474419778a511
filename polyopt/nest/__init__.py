"""The computation: statements, domains, accesses, dependences and reductions."""
