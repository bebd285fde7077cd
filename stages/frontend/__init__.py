"""From audio to frames: cepstra, speech detection (VAD), CMVN, and simulated copies."""
