"""The papers' networks and the one training loop."""
