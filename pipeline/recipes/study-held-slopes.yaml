description: Do slopes help if training cannot bring them back to zero? (Left open by Liu)
extends: liu2009
stages:
  ubm:
    initial_slope: {sweep: [0, 0.1, 0.3, 0.6]}  # deviations a frame
    schedule:
      - {passes: 8, update: [midpoints, variances, weights]}
      - {passes: 1, update: [midpoints, variances, weights, durations]}
  speakers: {update: [midpoints]}
