"""5G slices embedded on the routed network."""
