description: The segmental GMM, whose states are straight lines of up to five frames.
stages:
  mfcc:     {do: features, normalise: variance, normalise_relevance: 150}
  seed:     {do: kmeans, features: mfcc, max_states: 300}
  ubm:
    do: train
    start: seed
    max_duration: 5
    schedule:
      - {passes: 2, update: [midpoints, variances, weights]}
      - {passes: 3}
  speakers: {do: adapt, background: ubm, paths: forward-backward, scale: auto}
  ratio:    {do: score, models: speakers, method: shared}
  # The cosine has its own MAP: it takes the statistics from `speakers`, but not their `relevance`.
  cosine:   {do: score, models: speakers, method: cosine}
  ratio-t:  {do: normalise, scores: ratio, method: t}
  cosine-t: {do: normalise, scores: cosine, method: t, otherwise: ratio}
result: cosine-t
