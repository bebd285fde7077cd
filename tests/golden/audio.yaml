# Every stored computation that starts from audio. Add new stages at the end, and change none.
stages:
  mfcc: {do: features, cepstra: 8, speech: both, normalise: none}
  lpcc: {do: features, kind: lpcc, cepstra: 8, deltas: false, speech: detector, normalise: variance}
  lfcc: {do: features, kind: lfcc, cepstra: 8, deltas: false, speech: peak, keep_silence: true}
  copies: {do: augment, copies: 1, codec: false, features: [mfcc]}

  seed: {do: kmeans, features: mfcc, states: 4}
  gmm: {do: train, start: seed, paths: forward-backward, schedule: [{passes: 2}]}
  sgmm: {do: train, start: seed, max_duration: 3, initial_slope: 0.1, schedule: [{passes: 2}]}
  split: {do: split, features: lpcc, states: 4, passes: 1}
  given: {do: read_gmm, features: lpcc, file: given.dubm}
  means: {do: adapt, background: gmm, update: [midpoints, variances, weights], passes: 2}
  lines: {do: adapt, background: sgmm, slope_relevance: 4, relevance_growth: 2}
  shared: {do: score, models: lines}
  separate: {do: score, models: lines, method: separate}
  angle: {do: score, models: lines, method: cosine}
  top: {do: score, models: means, method: top, top: 2}

  codebook: {do: codebooks, features: lpcc, size: 4, test_size: 2}
  own: {do: speaker_gmms, features: lpcc, states: 2, background: split}

  whole: {do: supervectors, background: gmm}
  voice: {do: nuisance, vectors: whole, copies: copies, directions: 2, passes: 2}
  ivectors: {do: ivectors, background: gmm, dimensions: 4, passes: 2}
  both: {do: concatenate, vectors: [voice, ivectors], weights: [2, 1]}
  cosine: {do: cosine, vectors: both}
  lda: {do: lda, vectors: ivectors, dimensions: 3}
  plda: {do: plda, vectors: lda}

  ztnorm: {do: normalise, scores: shared, method: zt, cohort: 6, min_cohort: 6}
  asnorm: {do: normalise, scores: angle, method: as, cohort: 8, min_cohort: 6, top: 4}
  fused: {do: fuse, scores: [shared, angle], weights: [2, 1], offset: 0.5}
  calibrated: {do: calibrate, scores: top, lengths: false}

  words: {do: chain, features: lfcc, states: 2}
  labelled: {do: chain, features: lfcc, states: 2, labels: true}
  borrowed: {do: chain, features: lfcc, states: 2, models: corpus/models.npz}
  phones: {do: chain, features: lfcc, lexicon: english, states: 1}
  hmm: {do: train_chain, start: labelled, gaussians: 2, schedule: [{passes: 1}]}
  shmm: {do: train_chain, start: labelled, max_duration: 8, schedule: [{passes: 1}]}
  triphones: {do: train_chain, start: phones, triphones: true, min_count: 4, schedule: []}
  alignments: {do: align, background: hmm}
  prompted: {do: adapt, background: hmm, update: [midpoints]}
  ratio: {do: score, models: prompted}

  exact: {do: encoder, model: encoder.onnx, precision: float32, speech: both}
  fast: {do: encoder, model: encoder.onnx}
  reduced: {do: lda, vectors: exact, dimensions: 2}  # further axes would be arbitrary
  probable: {do: plda, vectors: reduced}

  shrunk: {do: features, cepstra: 8, speech: both, normalise: variance, normalise_relevance: 50}
  sized: {do: kmeans, features: shrunk, max_states: 4}

  moved: {do: adapt_ubm, background: sgmm, passes: 2, learn_from: {sex: f}}
  centred: {do: centre, vectors: lda, learn_from: {sex: f}}
  widened: {do: adapt_plda, plda: plda, vectors: centred, learn_from: {sex: f}}
  recoloured: {do: adapt_plda, plda: plda, method: coral, learn_from: {sex: f}}
  women: {do: normalise, scores: asnorm, min_cohort: 3, learn_from: {sex: f}}
  routed: {do: route, by: sex, scores: [women, ztnorm], values: [f, m]}
  by-length: {do: calibrate, scores: top}
result: calibrated
