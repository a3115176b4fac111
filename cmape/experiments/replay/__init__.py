"""Runs a recorded incident again, on no network and with no knowledge base."""
