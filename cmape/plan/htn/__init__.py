"""The hierarchical task network planner."""
