description: "Text-dependent: a chain of HMMs is scored against the words that were said."
stages:
  mfcc:       {do: features, keep_silence: true, normalise: variance}
  seed:       {do: chain, features: mfcc, lexicon: words}
  mono:       {do: train_chain, start: seed, schedule: [{passes: 5}]}
  ubm:        {do: train_chain, start: mono, gaussians: 4, schedule: [{passes: 2}]}
  alignments: {do: align, background: ubm}
  speakers:   {do: adapt, background: ubm, update: [midpoints], relevance: 2}
  ratio:      {do: score, models: speakers}
  tnorm:      {do: normalise, scores: ratio, method: t}
result: tnorm
