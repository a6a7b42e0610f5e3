"""Which of several models or proposals is the better?"""
