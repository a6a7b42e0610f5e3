"""Writes a rate book as SQL, ONNX, Excel and CSV."""
