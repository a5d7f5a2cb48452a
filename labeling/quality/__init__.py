"""Label quality: which labels are wrong, why, and how a fix of one point should move the others."""
