"""Decodes with ergodic models, in which any state may follow any other: GMMs and segmental GMMs."""

from .decoder import BestPath, Mixture
from .top import TopScorer

__all__ = ["BestPath", "Mixture", "TopScorer"]
