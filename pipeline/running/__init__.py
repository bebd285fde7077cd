"""Running a graph on a corpus, and showing how far it has come."""
