description: What do a beam, and skipping unlikely durations, cost and save? (Liu, 7.4.4)
extends: liu2009
stages:
  # She gives no thresholds, so these are ours. timings.tsv has each stage's seconds.
  ubm: {max_duration: 10}
  beam:
    do: score
    models: speakers
    paths: {sweep: [viterbi, forward-backward]}
    beam: {sweep: [null, 2]}
  durations:
    do: score
    models: speakers
    min_duration_probability: {sweep: [0.01, 0.1], as: least}
  ratio:
result: beam
