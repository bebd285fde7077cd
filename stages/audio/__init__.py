"""Recordings, recognised by their content."""
