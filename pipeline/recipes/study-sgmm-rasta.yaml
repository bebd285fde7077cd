description: Do slopes help once RASTA has taken the channel out? (Left open by Liu)
extends: study-slopes
stages:
  mfcc: {speech: peak, rasta: yes, level: none, normalise: variance, span: 300}
