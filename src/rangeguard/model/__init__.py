"""The fitted model: how it is made, tested, stored and exported."""
