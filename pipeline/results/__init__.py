"""What is made of scores, and the folder in which a run leaves it."""
