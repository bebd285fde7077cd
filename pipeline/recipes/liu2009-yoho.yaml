description: "Liu's prompted system as she ran it on YOHO: 13 statics, triphones, no MAP."
stages:
  # HCopy's c1..c12 and log energy (6.1.1), with HTK's defaults where the thesis gives no value.
  mfcc:
    do: features
    rate: 8000
    cepstra: 12
    level: energy
    filters: 20
    low: 0
    high: 4000
    spectrum: magnitude
    remove_offset: no
    deltas: no
    speech: none
    normalise: mean
  # Three states a phone and one Gaussian a state. She starts from TIMIT: see `seed.models`.
  seed: {do: chain, features: mfcc, lexicon: english}
  mono: {do: train_chain, start: seed}
  hmm:  {do: train_chain, start: mono, triphones: yes, min_count: 30, schedule: [{passes: 20}]}
  shmm:
    do: train_chain
    start: hmm
    max_duration: 15
    durations: counted
    paths: viterbi
    schedule: [{passes: 20}]
  # Speakers are re-estimated, on 96 utterances each (6.1.3), and align each test for themselves.
  hmm-speakers:  {do: adapt, background: hmm, update: [midpoints], relevance: 0, passes: 20}
  shmm-speakers: {do: adapt, background: shmm, relevance: 0, passes: 20}
  hmm-ratio:     {do: score, models: hmm-speakers, method: separate}
  shmm-ratio:    {do: score, models: shmm-speakers, method: separate}
result: shmm-ratio
