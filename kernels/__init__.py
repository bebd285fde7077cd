"""The mathematics on arrays. No files and no Dask: usable from a notebook."""
