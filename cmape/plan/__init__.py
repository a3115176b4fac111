"""Plan: from a broken intent to the plan that should restore it."""
