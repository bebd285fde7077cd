description: "The conventional GMM-UBM: up to 512 components, MAP on the means, T-norm."
stages:
  mfcc:     {do: features, normalise: variance, normalise_relevance: 100}
  seed:     {do: kmeans, features: mfcc, max_states: 512}
  ubm:      {do: train, start: seed, paths: forward-backward, schedule: [{passes: 5}]}
  speakers: {do: adapt, background: ubm, update: [midpoints], relevance: 32, relevance_growth: 3}
  raw:      {do: score, models: speakers}
  tnorm:    {do: normalise, scores: raw, method: t}
result: tnorm
