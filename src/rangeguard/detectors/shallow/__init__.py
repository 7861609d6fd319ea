"""The methods that need no network."""
