"""Point schemes, shape geometry, head pose and image reading."""
