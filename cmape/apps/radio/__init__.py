"""Radio faults: antennas that the wind has turned, and cells that have failed."""
