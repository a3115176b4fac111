"""Adaptive probing: how often each source of counters is polled."""
