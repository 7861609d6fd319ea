"""What a file does not declare. A guess needs clear evidence; otherwise the user is asked."""
