description: The segmental HMM, seeded from an HMM. Its states are lines of up to 15 frames.
extends: hmm
stages:
  segments:
    do: train_chain
    start: ubm
    max_duration: 15
    paths: viterbi
    schedule: [{passes: 2}]
  alignments: {background: segments}
  speakers:
    background: segments
    update: [midpoints, slopes]
    slope_relevance: 100
    paths: forward-backward
    scale: 0.05  # shares each segment among a state's Gaussians
    beam: 40
