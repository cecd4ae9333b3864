"""The contracts that every recipe follows, built in or not, and the registry that holds them."""
