"""Keeping a library healthy: what is wrong with it, and what a change to it does."""

from rangeguard.library.auditing import audit
from rangeguard.library.comparison import Comparison, compare
from rangeguard.library.findings import Audit, Finding

__all__ = ["Audit", "Comparison", "Finding", "audit", "compare"]
