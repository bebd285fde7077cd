"""Systems with no background model: codebooks, and speakers' own GMMs."""
