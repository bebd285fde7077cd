description: "Rakush and Sadykhov's comparisons: codebook normalisations, GMM starts, fusion."
extends: vq
stages:
  # Compared before T-norm, which cancels the division by a test's own distortion.
  fixed:
    do: codebooks
    features: lpcc
    size: 256
    test_size: {sweep: [16, 128]}
    normalise: {sweep: [none, distortion, shares]}
  equal:
    do: codebooks
    features: lpcc
    size: 2048
    test_size: 2048
    distortion: {sweep: [0.4, 0.6]}
  lbg:    {do: codebooks, features: lpcc, size: 256, test_size: 128, method: lbg}
  frames: {do: codebooks, features: lpcc, size: 256, tests: frames}

  seed:  {do: kmeans, features: lpcc, states: 32}
  world: {do: train, start: seed, paths: forward-backward}
  alone: {do: speaker_gmms, features: lpcc, start: {sweep: [kmeans, lbg, split], as: start}}
  ratio: {do: speaker_gmms, features: lpcc, start: {as: start}, background: world}
