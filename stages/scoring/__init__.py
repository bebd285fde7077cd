"""Scores made from other scores: normalisation, fusion and calibration."""
