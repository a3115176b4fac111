"""A network that exists only in memory and follows a Scenario."""
