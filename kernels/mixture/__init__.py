"""States side by side: GMMs and segmental GMMs."""

from .decoder import Alignment, Mixture
from .top import TopScorer

__all__ = ["Alignment", "Mixture", "TopScorer"]
