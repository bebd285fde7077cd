"""The tables that describe an evaluation."""
