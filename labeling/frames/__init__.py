"""Choosing the frames of a video that are worth labelling. This module imports nothing, so that `--help` is quick."""

DEFAULT_FRAMES = 300
