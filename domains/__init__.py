"""The shipped domains."""
