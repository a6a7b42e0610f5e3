"""What does a change in price do to the offers that are taken up, and can the offers tell?"""
