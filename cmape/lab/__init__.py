"""Real switches, routers and packets, in a private network namespace."""
