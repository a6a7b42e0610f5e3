"""Did the refit on all rows move from the tested fit by no more than it should?"""
