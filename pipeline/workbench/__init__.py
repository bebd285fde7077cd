"""For notebooks: a finished run as labelled data, and models on plain arrays."""
