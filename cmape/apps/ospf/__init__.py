"""Draining links by their OSPF or IS-IS metric, on link counters alone."""
