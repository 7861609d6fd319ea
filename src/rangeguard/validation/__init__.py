"""Holding out: blocks and near-copies, and the table of trials."""
