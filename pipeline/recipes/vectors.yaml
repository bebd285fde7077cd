description: "Another toolkit's embeddings, as calibrated ratios: --set vectors.file=FILE_OR_FOLDER."
stages:
  vectors:    {do: read_vectors}
  # LDA learns the corpus's channels. The vectors as they came guard against a small background.
  lda:        {do: lda, vectors: vectors}
  voice:      {do: concatenate, vectors: [vectors, lda], weights: [1, 2]}
  cosine:     {do: cosine, vectors: voice, centre: false}
  calibrated: {do: calibrate, scores: cosine}
result: calibrated
