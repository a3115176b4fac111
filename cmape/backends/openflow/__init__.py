"""OpenFlow 1.3 switches."""
