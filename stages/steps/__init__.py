"""One module for each `do:` of a recipe, under that name."""
