"""What happens in a segment that the reader chooses?"""
