"""The report: figures described as data, and the page that holds them."""

from .figure import Figure
from .figure_files import read_figures

__all__ = ["Figure", "read_figures"]
