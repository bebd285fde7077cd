description: What is each front end, score normalisation, search and pruning worth to sgmm and gmm?
stages:
  # The two models, with each scoring and each normalisation. All below change one thing of theirs.
  mfcc:      {do: features}
  sgmm-seed: {do: kmeans, features: mfcc, states: 300}
  gmm-seed:  {do: kmeans, features: mfcc, states: 512}
  sgmm:
    do: train
    start: sgmm-seed
    max_duration: 5
    schedule: [{passes: 2, update: [midpoints, variances, weights]}, {passes: 3}]
  gmm: {do: train, start: gmm-seed, paths: forward-backward}
  speakers:
    do: adapt
    background: {sweep: [sgmm, gmm], as: ubm}
    paths: forward-backward
    scale: {sweep: [0.2, 1], as: ubm}
  raw:  {do: score, models: speakers, method: {sweep: [shared, cosine], as: scoring}}
  base: {do: normalise, scores: raw, method: {sweep: [t, z, zt, s, as], as: norm}}

  # Front ends, under the segmental GMM.
  lfcc:          {do: features, kind: lfcc}
  lpcc:          {do: features, kind: lpcc}
  energy:        {do: features, level: energy}
  no-level:      {do: features, level: none}
  statics:       {do: features, deltas: no}
  deltas:        {do: features, statics: no}
  accelerations: {do: features, accelerations: yes}
  no-mean:       {do: features, normalise: none}
  variance:      {do: features, normalise: variance}
  sliding:       {do: features, normalise: variance, span: 300}
  warped:        {do: features, normalise: warp}
  rasta:         {do: features, rasta: yes}
  front-seed:
    do: kmeans
    features:
      sweep: [lfcc, lpcc, energy, no-level, statics, deltas, accelerations, no-mean, variance,
              sliding, warped, rasta]
  front-ubm:
    do: train
    start: front-seed
    max_duration: 5
    schedule: [{passes: 2, update: [midpoints, variances, weights]}, {passes: 3}]
  front-speakers: {do: adapt, background: front-ubm, paths: forward-backward, scale: 0.2}
  front-raw:      {do: score, models: front-speakers, method: {as: scoring}}
  front-end:      {do: normalise, scores: front-raw}

  # The other kind of paths in training.
  sgmm-summed:
    do: train
    start: sgmm-seed
    max_duration: 5
    paths: forward-backward
    schedule: [{passes: 2, update: [midpoints, variances, weights]}, {passes: 3}]
  gmm-viterbi: {do: train, start: gmm-seed, paths: viterbi}
  training-speakers:
    do: adapt
    background: {sweep: [sgmm-summed, gmm-viterbi], as: ubm}
    paths: forward-backward
    scale: {sweep: [0.2, 1], as: ubm}
  training-raw: {do: score, models: training-speakers, method: {sweep: [cosine, shared], as: ubm}}
  training:     {do: normalise, scores: training-raw}

  # Paths and pruning in adaptation and scoring.
  scaled-speakers:
    do: adapt
    background: {as: ubm}
    paths: forward-backward
    scale: {sweep: [1, 0.2], as: ubm}  # each with the other's
  viterbi-speakers: {do: adapt, background: {as: ubm}, paths: viterbi}
  beam-speakers:
    do: adapt
    background: {as: ubm}
    paths: forward-backward
    scale: {sweep: [0.2, 1], as: ubm}
    beam: 2
  durations-speakers:
    {do: adapt, background: sgmm, paths: forward-backward, scale: 0.2, min_duration_probability: 0.1}
  scaled-raw:    {do: score, models: scaled-speakers, method: {sweep: [cosine, shared], as: ubm}}
  viterbi-raw:   {do: score, models: viterbi-speakers, method: {sweep: [cosine, shared], as: ubm}}
  beam-raw:      {do: score, models: beam-speakers, method: {sweep: [cosine, shared], as: ubm}}
  durations-raw: {do: score, models: durations-speakers, method: cosine}
  other-scale:   {do: normalise, scores: scaled-raw}
  viterbi:       {do: normalise, scores: viterbi-raw}
  beam:          {do: normalise, scores: beam-raw}
  durations:     {do: normalise, scores: durations-raw}
result: base
