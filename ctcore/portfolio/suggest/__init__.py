"""Works out what each column of a file is, and what must be asked. `suggesting` lists the decisions."""
