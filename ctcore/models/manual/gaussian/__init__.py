"""The linear algebra of a manual's cells: their posterior, and the form in which its covariance is kept."""
