"""From held-out scores to p-values and decisions, for profiles, tracks and streams."""
