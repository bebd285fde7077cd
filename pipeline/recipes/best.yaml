description: "The fewest errors: three views of a voice, without their sessions, as calibrated ratios."
stages:
  copies: {do: augment, copies: 2, seconds: 8, features: [lpcc, low, mfcc]}

  # The vocal tract's resonances.
  lpcc:       {do: features, kind: lpcc, order: 20, cepstra: 23, normalise: variance,
               normalise_relevance: 100}
  lpcc-seed:  {do: kmeans, features: lpcc, max_states: 256}
  lpcc-ubm:   {do: train, start: lpcc-seed, paths: forward-backward, schedule: [{passes: 4}]}
  lpcc-whole: {do: supervectors, background: lpcc-ubm, relevance: 2, remove_shift: 0.5}
  lpcc-voice: {do: nuisance, vectors: lpcc-whole, copies: copies}

  # The harmonics of the pitch, in a long window on the low band.
  low:        {do: features, rate: 8000, low: 50, high: 900, window: 50, filters: 24, cepstra: 16,
               accelerations: true, normalise: variance, normalise_relevance: 30}
  low-seed:   {do: kmeans, features: low, max_states: 128}
  low-ubm:    {do: train, start: low-seed, paths: forward-backward, schedule: [{passes: 4}]}
  low-whole:  {do: supervectors, background: low-ubm, relevance: 2}
  low-voice:  {do: nuisance, vectors: low-whole, copies: copies}

  # How the spectrum moves: the midpoints and slopes of segments of up to three frames.
  mfcc:       {do: features, low: 20, normalise: variance, normalise_relevance: 150}
  mfcc-seed:  {do: kmeans, features: mfcc, max_states: 128}
  mfcc-ubm:
    do: train
    start: mfcc-seed
    max_duration: 3
    schedule:
      - {passes: 1, update: [midpoints, variances, weights]}
      - {passes: 3}
  mfcc-whole: {do: supervectors, background: mfcc-ubm, paths: forward-backward, scale: auto,
               relevance: 2, remove_shift: 0.5}
  mfcc-voice: {do: nuisance, vectors: mfcc-whole, copies: copies}

  # Under 20 background speakers make no cohort, and the views' likelihood ratios then do better.
  ratio:      {do: ratio, vectors: [lpcc-whole, low-whole, mfcc-whole], weights: [2, 1, 1]}

  voice:      {do: concatenate, vectors: [lpcc-voice, low-voice, mfcc-voice], weights: [2, 1, 1]}
  cosine:     {do: cosine, vectors: voice}
  ztnorm:     {do: normalise, scores: cosine, method: zt, min_zt_cohort: 60, otherwise: ratio}
  calibrated: {do: calibrate, scores: ztnorm, copies: copies}
result: calibrated
