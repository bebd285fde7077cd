"""How kernels are compiled and cached. No other folder uses Numba's private parts."""
