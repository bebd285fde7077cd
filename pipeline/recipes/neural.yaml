description: "A pretrained neural encoder, as calibrated ratios. It needs segvox[neural]."
stages:
  encoder:    {do: encoder}
  # LDA learns the corpus's channels. The vectors as they came guard against a small background.
  lda:        {do: lda, vectors: encoder}
  voice:      {do: concatenate, vectors: [encoder, lda], weights: [1, 2]}
  cosine:     {do: cosine, vectors: voice, centre: false}
  copies:     {do: augment, copies: 1, seconds: 8}
  calibrated: {do: calibrate, scores: cosine, copies: copies}
result: calibrated
