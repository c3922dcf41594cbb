"""Launcher for a checkout: `python cli.py evolve specs/sparse_maze.py`."""

from funsearch.cli import main

if __name__ == "__main__":
    main()
