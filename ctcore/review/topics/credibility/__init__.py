"""Where does the model stand on little evidence? P, attention and the stated intervals."""
