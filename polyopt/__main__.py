"""Lets `python -m polyopt` stand for the `polyopt` command."""

from polyopt.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
