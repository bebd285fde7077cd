description: "The fewest errors: supervectors without their nuisance, fused and calibrated."
stages:
  copies:      {do: augment, copies: 3}
  mfcc:        {do: features, normalise: variance}
  mfcc-seed:   {do: kmeans, features: mfcc, states: 128}
  mfcc-ubm:    {do: train, start: mfcc-seed, paths: forward-backward, schedule: [{passes: 4}]}
  mfcc-raw:    {do: supervectors, background: mfcc-ubm}
  mfcc-clean:  {do: nuisance, vectors: mfcc-raw, copies: copies}
  mfcc-cosine: {do: cosine, vectors: mfcc-clean, centre: false}
  mfcc-zt:     {do: normalise, scores: mfcc-cosine, method: zt}
  lpcc:        {do: features, kind: lpcc, cepstra: 23, order: 20}
  lpcc-seed:   {do: kmeans, features: lpcc, states: 128}
  lpcc-ubm:    {do: train, start: lpcc-seed, paths: forward-backward, schedule: [{passes: 4}]}
  lpcc-raw:    {do: supervectors, background: lpcc-ubm}
  lpcc-clean:  {do: nuisance, vectors: lpcc-raw, copies: copies}
  lpcc-cosine: {do: cosine, vectors: lpcc-clean, centre: false}
  lpcc-zt:     {do: normalise, scores: lpcc-cosine, method: zt}
  fused:       {do: fuse, scores: [mfcc-zt, lpcc-zt], weights: [0.5, 0.5]}
  calibrated:  {do: calibrate, scores: fused, copies: copies}
result: calibrated
