"""Text-dependent systems: lexicons, and HMMs that are spelt from a text."""
