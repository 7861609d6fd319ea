"""From the table of trials to p-values, expected catch, too-faint and confidence."""
