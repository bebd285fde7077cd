description: "Rakush and Sadykhov's system: codebooks and speakers' own GMMs on LPC cepstra, fused."
stages:
  lpcc:       {do: features, kind: lpcc, rate: 8000, window: 30, cepstra: 24, level: none, accelerations: true}
  codebook:   {do: codebooks, features: lpcc}
  gmm:        {do: speaker_gmms, features: lpcc}
  codebook-t: {do: normalise, scores: codebook, method: t}
  gmm-t:      {do: normalise, scores: gmm, method: t}
  fused:      {do: fuse, scores: [gmm-t, codebook-t], weights: [0.545, 0.455], otherwise: codebook}
result: fused
costs: codebook
