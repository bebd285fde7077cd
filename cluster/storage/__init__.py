"""The store: results as packs in Zarr, the index of what is there, journals and cleaning."""
