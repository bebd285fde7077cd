# The stored computations that start from other toolkits' files. Add at the end, and change none.
stages:
  frames: {do: read_features, deltas: true, energy_column: 1, normalise: mean}
  vectors: {do: read_vectors, file: vectors.npz}
  centred: {do: cosine, vectors: vectors}
result: centred
