"""The methods that train a network. They need PyTorch, which the extra `deep` installs."""
