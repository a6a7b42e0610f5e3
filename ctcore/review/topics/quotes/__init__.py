"""What is one policy, or a file of quotes, priced at, and why?"""
