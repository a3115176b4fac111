"""Readers of topology and demand files. Start with `files.py`."""
