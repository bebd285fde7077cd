description: Are a segmental GMM's slopes nearer to zero than a GMM's delta means? (Liu, 8.3)
extends: liu2009
stages:
  ubm: {max_duration: 2}

  # In place of the GMM that she was lent: 2,048 components on RASTA features of speech alone.
  rasta:        {do: features, rate: 8000, cepstra: 18, filters: 20, low: 0, high: 4000, spectrum: magnitude, rasta: yes}
  gmm-seed:     {do: kmeans, features: rasta, states: 2048}
  gmm:          {do: train, start: gmm-seed, paths: forward-backward}
  gmm-speakers: {do: adapt, background: gmm}
  gmm-ratio:    {do: score, models: gmm-speakers}
