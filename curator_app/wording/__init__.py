"""Sentences that both the commands and the pages make from a workflow's data."""
