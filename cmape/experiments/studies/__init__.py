"""What `cmape reproduce` runs: each module or package here has a docstring and `run(trial) -> Findings`."""
