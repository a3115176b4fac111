"""Flows on paths over nodes and links."""
