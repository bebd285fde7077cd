"""What was said: lexicons, the graphs that texts spell, time labels and alignments."""
