"""Background and speaker models: training, adapting and comparing them."""
