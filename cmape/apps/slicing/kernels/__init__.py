"""The compiled model of slice admission, which the daemon, the twin and the studies all run."""
