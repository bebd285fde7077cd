"""From scores to error rates and calibrated ratios."""
