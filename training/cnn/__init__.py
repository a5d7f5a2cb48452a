"""The convolutional student. It trains with torch, and predicts with ONNX Runtime alone."""
