"""What a radar does to echoes before they are compared."""
