description: Do fewer cepstra leave more slopes away from zero? (Liu, 8.2.1)
extends: liu2009
stages:
  mfcc: {cepstra: {sweep: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}}  # beside c0: 1 to 10 features
