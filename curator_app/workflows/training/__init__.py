"""Training students and networks, choosing the champion, and the rules that retrain."""
