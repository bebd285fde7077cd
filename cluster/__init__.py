"""The workers that run tasks, and the store that keeps their results.

It knows nothing of speech.
"""
