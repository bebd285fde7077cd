# segvox run benchmarks/best.yaml --corpus CORPUS --out OUT
description: What each kind of model is worth as the third view of the best recipe.
extends: best
stages:
  mfcc-rasta: {do: features, low: 20, normalise: variance, normalise_relevance: 150, rasta: true}
  rasta-seed: {do: kmeans, features: mfcc-rasta, max_states: 128}
  rasta-ubm:
    do: train
    start: rasta-seed
    max_duration: 3
    schedule: [{passes: 1, update: [midpoints, variances, weights]}, {passes: 3}]
  long-ubm:
    do: train
    start: mfcc-seed
    max_duration: 8
    schedule: [{passes: 1, update: [midpoints, variances, weights]}, {passes: 3}]
  gmm-ubm: {do: train, start: mfcc-seed, paths: forward-backward, schedule: [{passes: 4}]}

  gmm:       {do: supervectors, background: gmm-ubm}
  viterbi:   {do: supervectors, background: mfcc-ubm}
  no-slopes: {do: supervectors, background: mfcc-ubm, paths: forward-backward, scale: auto, slopes: false}
  long:      {do: supervectors, background: long-ubm, paths: forward-backward, scale: auto}
  rasta:     {do: supervectors, background: rasta-ubm, paths: forward-backward, scale: auto}
  mfcc-voice: {vectors: {sweep: [mfcc-whole, gmm, viterbi, no-slopes, long, rasta], as: third}}

  third-cosine: {do: cosine, vectors: mfcc-voice}
  third-alone:  {do: normalise, scores: third-cosine, method: zt}

  two:        {do: concatenate, vectors: [lpcc-voice, low-voice], weights: [2, 1]}
  two-cosine: {do: cosine, vectors: two}
  two-alone:  {do: normalise, scores: two-cosine, method: zt}

  ivectors:   {do: ivectors, background: mfcc-ubm, copies: copies, paths: forward-backward, scale: 0.3}
  lda:        {do: lda, vectors: ivectors, copies: copies}
  plda:       {do: plda, vectors: lda, copies: copies}
  plda-alone: {do: normalise, scores: plda, method: zt}
  calibrated:
result: ztnorm
