"""A trained system as one folder: exporting it, and enrolling, verifying and identifying."""

from .system import System

__all__ = ["System"]
