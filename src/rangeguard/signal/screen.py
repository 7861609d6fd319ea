"""The front end, under the name by which the model fits it."""

from rangeguard.signal.front import Front as Screen

__all__ = ["Screen"]
