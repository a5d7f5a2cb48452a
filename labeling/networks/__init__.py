"""The torch networks: DAN with its two trunks, the face detector, and the loop that trains both."""
