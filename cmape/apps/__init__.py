"""One folder for each use case."""
