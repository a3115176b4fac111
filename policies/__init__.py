"""The shipped intents and guards."""
