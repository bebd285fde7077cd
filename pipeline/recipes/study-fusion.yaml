description: Does fusing a GMM with one on deltas alone help, before T-norm or after? (Liu, 11.1)
extends: study-rasta
stages:
  both:    {rasta: yes, level: none, normalise: variance, span: 300}
  deltas:  {rasta: yes, level: none, normalise: variance, span: 300}
  statics:
  ubm:     {features: both}
  deltas-ubm:      {do: split, features: deltas, states: 512,
                    variance_floor: 0.001, absolute_floor: yes}
  deltas-speakers: {do: adapt, background: deltas-ubm, paths: viterbi}
  deltas-ratio:    {do: score, models: deltas-speakers, paths: forward-backward}
  deltas-tnorm:    {do: normalise, scores: deltas-ratio, cohort: 50}
  before:
    do: fuse
    scores: [ratio, deltas-ratio]
    weights:
      as: weights  # of the system on both, and of that on deltas
      sweep: [[0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6], [0.5, 0.5], [0.6, 0.4], [0.7, 0.3],
              [0.8, 0.2], [0.9, 0.1]]
  after: {do: fuse, scores: [tnorm, deltas-tnorm], weights: {as: weights}}
result: before
