description: "The conventional GMM-UBM: 512 components, MAP on the means, T-norm."
stages:
  mfcc:     {do: features}
  seed:     {do: kmeans, features: mfcc, states: 512}
  ubm:      {do: train, start: seed, paths: forward-backward, schedule: [{passes: 5}]}
  speakers: {do: adapt, background: ubm, update: [midpoints], relevance: 16, relevance_growth: 3}
  raw:      {do: score, models: speakers}
  tnorm:    {do: normalise, scores: raw, method: t}
result: tnorm
