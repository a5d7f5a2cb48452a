"""The check that labels lie on faces. It can stop a file and propose another reading, and it changes nothing."""
