"""The neural architectures, and how they are trained."""
