description: Do slopes help, be they the background's or each speaker's own? (Liu, 7.5.1)
extends: liu2009
stages:
  flat:
    do: train
    start: seed
    max_duration: 5
    variance_floor: 0.001
    absolute_floor: yes
    schedule:
      - {passes: 8, update: [midpoints, variances, weights]}
      - {passes: 1, update: [midpoints, variances, weights, durations]}
  flat-speakers:     {do: adapt, background: flat, update: [midpoints], relevance: 0}
  shifted-speakers:  {do: adapt, background: ubm, update: [midpoints], relevance: 0}
  no-slopes:         {do: score, models: flat-speakers, method: {sweep: [separate, shared], as: method}}
  background-slopes: {do: score, models: shifted-speakers, method: {as: method}}
  speaker-slopes:    {do: score, models: speakers, method: {as: method}}
  ratio:
result: speaker-slopes
