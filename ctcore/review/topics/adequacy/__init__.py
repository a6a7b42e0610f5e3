"""What should we charge? The indicated change, and the judgements on which it rests."""
