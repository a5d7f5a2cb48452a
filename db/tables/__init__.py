"""The tables, by subject. Importing any of them defines all, so that foreign keys resolve."""

from db.tables import faces, jobs, log, models, predictions, reviews

__all__ = ["faces", "jobs", "log", "models", "predictions", "reviews"]
