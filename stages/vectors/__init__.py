"""Supervectors and i-vectors, and their back ends: NAP, LDA, PLDA and the cosine."""
