"""Flow navigation: switches steer each new flow by the load on their own ports and 16 bits in its header."""
