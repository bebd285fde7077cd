stages:
  voices-mfcc: {do: features, rate: 8000, cepstra: 8, speech: both}
  voices-books: {do: codebooks, features: voices-mfcc, size: 4, test_size: 2}
result: voices-books
