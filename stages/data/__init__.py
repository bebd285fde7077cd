"""The corpus as stages see it: recordings, utterances and pairs to score."""
