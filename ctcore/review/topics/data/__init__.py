"""Is the data right? Reconciliation, control totals and leakage."""
