"""Other toolkits' files of features, vectors and models."""
