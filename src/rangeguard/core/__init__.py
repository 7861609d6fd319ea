"""The records that everything shares, errors, atomic files and progress."""
