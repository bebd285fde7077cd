"""Where the speech is: found by the detector, or marked by the user."""
