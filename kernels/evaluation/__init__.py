"""From scores to error rates, intervals, calibration and fusion; and what trained states show."""
