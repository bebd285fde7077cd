description: What does a cost on each segment do, in testing alone and in training too? (Liu, 7.5.4)
extends: liu2009
stages:
  ubm:     {max_duration: 10}
  testing: {do: score, models: speakers, penalty: {sweep: [-10, -2, 0, 2, 5, 15, 50, 100], as: penalty}}

  # What a background is trained with holds for its speakers and tests too.
  penalised:
    do: train
    start: seed
    max_duration: 10
    penalty: {sweep: [5, 15, 50], as: trained}
    variance_floor: 0.001
    absolute_floor: yes
    schedule:
      - {passes: 4, update: [midpoints, variances, weights]}
      - {passes: 4, update: [midpoints, slopes, variances, weights]}
      - {passes: 1}
  penalised-speakers: {do: adapt, background: penalised, relevance: 0}
  both:               {do: score, models: penalised-speakers}
  ratio:
result: testing
