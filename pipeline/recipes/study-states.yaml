description: Do more states leave more slopes away from zero? (Liu, 8.2.2)
extends: liu2009
stages:
  mfcc: {cepstra: 5}
  seed: {states: {sweep: [300, 600, 900, 1200, 1500, 1800, 2100]}}
