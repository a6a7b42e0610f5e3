"""Writing, signing and monitoring a review, and who may do each."""
