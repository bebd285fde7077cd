description: On prompted speech, how do HMMs, segmental HMMs and GMMs compare? (Liu, 6 and 9)
stages:
  # Whole words from a flat start, where she had triphones from TIMIT. Speakers get MAP: she
  # re-estimated them on 96 utterances each, and digits8k has 12.
  statics: {do: features, rate: 8000, cepstra: 12, level: energy, filters: 20, low: 0, high: 4000,
            spectrum: magnitude, keep_silence: yes, deltas: no}
  deltas:  {do: features, rate: 8000, cepstra: 12, level: energy, filters: 20, low: 0, high: 4000,
            spectrum: magnitude, keep_silence: yes}
  words:        {do: chain, features: statics}
  words-deltas: {do: chain, features: deltas}
  hmm:          {do: train_chain, start: words, schedule: [{passes: 20}]}
  hmm-deltas:   {do: train_chain, start: words-deltas, schedule: [{passes: 20}]}

  a: {do: train_chain, start: hmm, max_duration: 15, paths: viterbi, durations: geometric,
      schedule: [{passes: 20, update: [midpoints, variances]}]}
  b: {do: train_chain, start: hmm, max_duration: 15, paths: viterbi, durations: uniform,
      schedule: [{passes: 20, update: [midpoints, variances]}]}
  c: {do: train_chain, start: hmm, max_duration: 15, paths: viterbi, durations: geometric,
      schedule: [{passes: 20}]}
  d: {do: train_chain, start: hmm, max_duration: 15, paths: viterbi, durations: uniform,
      schedule: [{passes: 20}]}
  e: {do: train_chain, start: hmm, max_duration: 15, paths: viterbi, durations: counted,
      schedule: [{passes: 20}]}

  flat-speakers:   {do: adapt, background: {sweep: [hmm, hmm-deltas, a, b], as: flat},
                    update: [midpoints], relevance: 2, passes: 20}
  sloped-speakers: {do: adapt, background: {sweep: [c, d, e], as: sloped}, relevance: 2, passes: 20}
  no-slopes:       {do: score, models: flat-speakers, method: separate}
  slopes:          {do: score, models: sloped-speakers, method: separate}

  gmm-ubm:      {do: split, features: deltas, states: {sweep: [32, 64, 128, 256]}}
  gmm-speakers: {do: adapt, background: gmm-ubm, relevance: 2}
  gmm:          {do: score, models: gmm-speakers}
result: slopes
