"""Finding a model, what it was trained on, snapshots, and registering, renaming and deleting models."""
