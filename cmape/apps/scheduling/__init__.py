"""Latency-fair packet scheduling: which queue each output port serves."""
