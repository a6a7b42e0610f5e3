"""Were real renewal offers above the price of new business, and who pays what by tenure and channel?"""
