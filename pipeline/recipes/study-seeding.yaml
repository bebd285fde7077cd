description: Are a chain's states as good a seed as k-means, and are they all used? (Liu, 7.4.2)
extends: liu2009
stages:
  # Needs texts. Ten words of eight states, and silence, make about as many states as `seed` has.
  mfcc:  {keep_silence: yes}
  seed:  {states: 83}
  words: {do: chain, features: mfcc}
  chain: {do: train_chain, start: words}
  ubm:   {start: {sweep: [seed, chain]}}
