"""The YAML documents: their text, and the shape of each kind."""
