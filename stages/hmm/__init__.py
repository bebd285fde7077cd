"""Text-dependent systems: lexicons, and HMMs ("chains") that follow the graph of a text."""
