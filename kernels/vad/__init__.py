"""Voice activity detection (VAD): where a recording holds its own speaker's speech."""
