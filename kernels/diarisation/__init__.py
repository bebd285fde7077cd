"""Diarisation on arrays: windows of speech, their clustering by voice, and resegmentation."""
