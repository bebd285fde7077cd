# What is stored only for audio of 16 kHz or more. Add new stages at the end, and change none.
stages:
  wide: {do: features, speech: none}
  wide-seed: {do: kmeans, features: wide, states: 2}
  wide-speakers: {do: adapt, background: wide-seed}
  wide-ratio: {do: score, models: wide-speakers}
