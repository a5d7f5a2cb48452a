"""From a user's own footage to a student that is better on it, in one step."""
