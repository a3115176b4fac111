"""The routing with the lowest maximum utilisation. Start with `solver.py`."""
