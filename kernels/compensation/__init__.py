"""Separates a speaker's part of a vector from the session's, by NAP, i-vectors, LDA and PLDA.

Everything here is trained from sums that add over blocks of speakers or utterances.
"""
