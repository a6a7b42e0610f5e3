"""A rate book, the files that a rating engine loads it from, and the check of that engine. It never loads torch."""
