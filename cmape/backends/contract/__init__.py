"""The tests that every backend must pass. They need pytest."""
