"""From transcripts to graphs of states."""
