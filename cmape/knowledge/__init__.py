"""The knowledge base: tables and queries."""
