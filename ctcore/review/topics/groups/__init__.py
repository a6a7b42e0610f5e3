"""Is any audit-only group treated worse?"""
