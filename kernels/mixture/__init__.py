"""Decoders for states side by side: the GMM and the segmental GMM."""
