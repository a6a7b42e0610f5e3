"""What would a proposal do? Its premium, its limits and its relativities."""
