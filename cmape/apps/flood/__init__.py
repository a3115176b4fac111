"""Answers to floods of traffic. All but the metrics is in the YAML."""
