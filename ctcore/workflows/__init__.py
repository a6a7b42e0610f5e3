"""The use cases that both the command line and the pages call."""
