"""Makes the weights of `match`'s comparator: `python -m rangeguard.pretraining FILE`."""
