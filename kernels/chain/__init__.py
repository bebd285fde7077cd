"""Decoders for states in a row: the HMM and the segmental HMM."""
