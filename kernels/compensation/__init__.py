"""Telling a speaker's part of a vector from the session's: nuisance projection, i-vectors, PLDA.

Everything here is trained from sums that add over blocks of speakers or utterances.
"""
