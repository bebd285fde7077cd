"""From a recipe's text to a checked graph of stages."""
