"""The web server around the pages: its settings, its guard, and the routes that the gallery and the editor call."""
