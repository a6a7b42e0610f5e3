"""A model in the forms that rating engines load."""
