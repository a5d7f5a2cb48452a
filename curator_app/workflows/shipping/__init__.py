"""Exporting a model with its card."""
