"""Judging and understanding a model."""
