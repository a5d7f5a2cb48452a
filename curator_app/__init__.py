"""The app, the command line, the job worker, and the workflows that all three call."""

__version__ = "0.1.0"
