"""The steps of an evaluation, and the readers of what they work on."""
