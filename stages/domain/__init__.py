"""Fitting a system to a domain: the choice of each stage's data, and adaptation to it."""
