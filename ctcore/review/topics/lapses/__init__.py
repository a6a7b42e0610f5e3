"""What does a proposal do once customers can leave?"""
