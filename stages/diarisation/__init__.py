"""Recordings with several voices: splitting them, and scoring trials that have them."""
