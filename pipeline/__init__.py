"""Recipes, running them, the command line and the report."""
