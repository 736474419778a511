"""Nests that the planner was not tuned on, each with its inputs."""
