"""Fielding a model: another radar, calibrating, adapting and questions."""
