"""Analyze: from facts to broken intents."""
