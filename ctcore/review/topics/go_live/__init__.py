"""Are the rating engine's prices the model's?"""
