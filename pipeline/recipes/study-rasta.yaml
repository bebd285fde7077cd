description: Statics, deltas or both in a GMM, with and without RASTA? (Liu, chapter 10)
stages:
  # With RASTA she also dropped c0, and normalised means and variances over 3 s.
  both:    {do: features, rate: 8000, cepstra: 18, filters: 20, low: 0, high: 4000, spectrum: magnitude,
            speech: peak, rasta: {sweep: [no, yes], as: rasta}, level: {sweep: [c0, none], as: rasta},
            normalise: {sweep: [mean, variance], as: rasta}, span: {sweep: [null, 300], as: rasta}}
  statics: {do: features, rate: 8000, cepstra: 18, filters: 20, low: 0, high: 4000, spectrum: magnitude,
            speech: peak, deltas: no, rasta: {as: rasta}, level: {sweep: [c0, none], as: rasta},
            normalise: {sweep: [mean, variance], as: rasta}, span: {sweep: [null, 300], as: rasta}}
  deltas:  {do: features, rate: 8000, cepstra: 18, filters: 20, low: 0, high: 4000, spectrum: magnitude,
            speech: peak, statics: no, rasta: {as: rasta}, level: {sweep: [c0, none], as: rasta},
            normalise: {sweep: [mean, variance], as: rasta}, span: {sweep: [null, 300], as: rasta}}
  ubm:     {do: split, features: {sweep: [statics, deltas, both]}, states: 512,
            variance_floor: 0.001, absolute_floor: yes}
  speakers: {do: adapt, background: ubm, relevance: 16, paths: viterbi}
  ratio:    {do: score, models: speakers, paths: forward-backward}
  tnorm:    {do: normalise, scores: ratio, cohort: 50}
result: tnorm
