"""Is the model right on data that it has not seen? A/E overall, by segment, in the tails and by peril."""
