"""Figures, and the self-contained pages made of them."""
