"""The page and the figures that show a run's results."""
