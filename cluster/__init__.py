"""Where work runs and is kept. Knows nothing of speech."""
