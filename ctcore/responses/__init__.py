"""What is modelled."""
