"""Routing offline: what `cmape route` and `cmape what-if` work on and answer."""
