"""Topologies, traffic, and the path and flow kernels."""
