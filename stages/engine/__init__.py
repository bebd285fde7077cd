"""The engine behind `Work`: on a cluster, in memory, or only counting for a dry run."""
