description: How much should the states' weights count, in training and in testing? (Liu, 7.2.2)
extends: liu2009
stages:
  # She reports only 1, so the other values are ours.
  ubm:   {max_duration: 10, weight_scale: {sweep: [0, 1, 3], as: training}}
  ratio: {weight_scale: {sweep: [0, 1, 3], as: testing}}
