"""Works out each row's exposure."""
