"""Anything with Prometheus and an API or a command line, configured in YAML alone."""
