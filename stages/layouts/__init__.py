"""Corpora as they are distributed, turned into our tables."""
