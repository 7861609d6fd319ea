"""`match`, the default method. docs/match.md explains it."""

from rangeguard.detectors.match.detector import Match

__all__ = ["Match"]
