description: "Text-dependent: a chain of HMMs is scored against the words that were said."
stages:
  cepstra:
    do: features
    kind: lfcc
    filters: 40
    cepstra: 29
    normalise: variance
    normalise_relevance: 100
    keep_silence: true
  seed:       {do: chain, features: cepstra, lexicon: words, ergodic_share: 0.75}
  mono:       {do: train_chain, start: seed, schedule: [{passes: 5}]}
  ubm:        {do: train_chain, start: mono, gaussians: 4, schedule: [{passes: 2}]}
  alignments: {do: align, background: ubm}
  speakers:   {do: adapt, background: ubm, update: [midpoints], relevance: 6}
  ratio:      {do: score, models: speakers, method: shared}
  cosine:     {do: score, models: speakers, method: cosine}
  ratio-t:    {do: normalise, scores: ratio, method: t}
  cosine-t:   {do: normalise, scores: cosine, method: t}
result: ratio-t
