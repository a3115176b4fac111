"""Facts, expressions, actions and the YAML documents."""
