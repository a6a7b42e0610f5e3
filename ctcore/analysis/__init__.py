"""What every topic measures with: the scored table, its layout and bands, the statistics, and stored result tables."""
