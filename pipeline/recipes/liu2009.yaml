description: "Liu's segmental GMM as she ran it on NIST 2003: 19 statics, no MAP, no T-norm."
stages:
  # HCopy's c0..c18, with HTK's defaults where the thesis gives no value. It says that means are
  # removed (chapter 3), but not again for this system: `normalise: none` is the other reading.
  mfcc:
    do: features
    rate: 8000
    cepstra: 18
    filters: 20
    low: 0
    high: 4000
    spectrum: magnitude
    remove_offset: no
    deltas: no
    speech: none
    normalise: mean
  seed: {do: kmeans, features: mfcc, states: 300, standardise: no}
  ubm:
    do: train
    start: seed
    max_duration: 5
    paths: viterbi
    variance_floor: 0.001
    absolute_floor: yes
    schedule:
      - {passes: 4, update: [midpoints, variances, weights]}
      - {passes: 4, update: [midpoints, slopes, variances, weights]}
      - {passes: 1, update: [midpoints, slopes, variances, weights, durations]}
  speakers: {do: adapt, background: ubm, update: [midpoints, slopes], relevance: 0}
  # On the background's alignment (7.4.4). She found the same errors with `separate`, which
  # takes longer. On other data it can be clearly the better: see study-alignment.
  ratio:    {do: score, models: speakers, method: shared}
result: ratio
