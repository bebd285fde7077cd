"""Telling what a run would cost, without doing it."""
