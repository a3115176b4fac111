"""Domains written in Python for Pyhop or GTPyhop. Only `planner` and `question` are for use outside the worker."""
