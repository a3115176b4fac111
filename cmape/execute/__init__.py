"""Execute: from a plan to a guarded, journaled change."""
