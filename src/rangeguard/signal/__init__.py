"""What a radar does to echoes, and how that is undone before they are compared."""
