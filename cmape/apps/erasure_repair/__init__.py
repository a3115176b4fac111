"""Repairing erasure-coded blocks: which hosts send what, and over which paths."""
