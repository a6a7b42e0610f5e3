"""A review's checks, verdicts and sections, on screen and in documents alike.

`topics/` has a folder for each of the committee's questions, `registry` lists them, and `documents/` puts their
sections together. The other files here are what all of those share, and import no topic.
"""
