description: "The fewest errors: three views of a voice, without their sessions, as calibrated ratios."
stages:
  copies: {do: augment, copies: 2, seconds: 8, features: [lpcc, low, mfcc]}

  # The vocal tract's resonances.
  lpcc:       {do: features, kind: lpcc, order: 20, cepstra: 23, normalise: variance}
  lpcc-seed:  {do: kmeans, features: lpcc, states: 256}
  lpcc-ubm:   {do: train, start: lpcc-seed, paths: forward-backward, schedule: [{passes: 4}]}
  lpcc-whole: {do: supervectors, background: lpcc-ubm}
  lpcc-voice: {do: nuisance, vectors: lpcc-whole, copies: copies}

  # The harmonics of the pitch, in a long window on the low band.
  low:        {do: features, low: 50, high: 1400, window: 40, accelerations: true, normalise: variance}
  low-seed:   {do: kmeans, features: low, states: 128}
  low-ubm:    {do: train, start: low-seed, paths: forward-backward, schedule: [{passes: 4}]}
  low-whole:  {do: supervectors, background: low-ubm}
  low-voice:  {do: nuisance, vectors: low-whole, copies: copies}

  # How the spectrum moves: the midpoints and slopes of segments of up to three frames.
  mfcc:       {do: features, normalise: variance}
  mfcc-seed:  {do: kmeans, features: mfcc, states: 128}
  mfcc-ubm:
    do: train
    start: mfcc-seed
    max_duration: 3
    schedule:
      - {passes: 1, update: [midpoints, variances, weights]}
      - {passes: 3}
  mfcc-whole: {do: supervectors, background: mfcc-ubm, paths: forward-backward, scale: 0.3}
  mfcc-voice: {do: nuisance, vectors: mfcc-whole, copies: copies}

  voice:      {do: concatenate, vectors: [lpcc-voice, low-voice, mfcc-voice], weights: [2, 1, 1]}
  cosine:     {do: cosine, vectors: voice, centre: false}
  ztnorm:     {do: normalise, scores: cosine, method: zt}
  calibrated: {do: calibrate, scores: ztnorm, copies: copies}
result: calibrated
