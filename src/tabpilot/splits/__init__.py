"""Dividing rows between training and validation."""
