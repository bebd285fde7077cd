"""States side by side: GMMs and segmental GMMs."""

from .decoder import Alignment, Mixture

__all__ = ["Alignment", "Mixture"]
