"""Which policies renew at which prices. It sets no price but through the one overall level."""
