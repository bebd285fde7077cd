description: Do a segmental GMM's slopes help on clean speech of few words? (Left open by Liu)
extends: study-slopes
stages:
  # The size and the MAP of a GMM in study-prompted.
  mfcc:             {cepstra: 12, level: energy}
  seed:             {states: 128}
  speakers:         {relevance: 2}
  flat-speakers:    {relevance: 2}
  shifted-speakers: {relevance: 2}
