"""Recipes, the graph of stages, running it, the command line and the report."""

from .api import run

__all__ = ["run"]
