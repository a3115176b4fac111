"""Monitor: from reports and requests to facts."""
