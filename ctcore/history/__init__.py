"""A risk's own earlier claims as the context for its price: what was known, and how far it counts."""
