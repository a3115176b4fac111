"""The daemon: its scheduler, HTTP API and metrics."""
