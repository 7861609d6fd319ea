"""The model, its file and its export."""
