"""Typed expressions, compiled once to functions of the facts."""
