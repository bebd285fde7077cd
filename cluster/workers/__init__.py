"""Dask: local and remote pools of workers, and keeping watch over them."""
