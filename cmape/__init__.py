"""cmape: an autopilot for networks."""
