"""The Dask graph, clusters, progress and resuming."""
