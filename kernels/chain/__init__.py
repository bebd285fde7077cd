"""States in a row: HMMs and segmental HMMs, decoded along the graph of a text."""
