"""Decodes with left-to-right models, HMMs and segmental HMMs, along the graph of a text."""
