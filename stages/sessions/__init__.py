"""Learning from the background's sessions, to compensate and to calibrate."""
