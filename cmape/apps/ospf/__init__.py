"""Draining links by their OSPF cost, on link counters alone."""
