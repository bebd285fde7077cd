"""The universal background model (UBM): training it, adapting it by MAP, and scoring."""
