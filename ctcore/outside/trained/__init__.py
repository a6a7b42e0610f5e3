"""Models that another tool trained, each priced by its own library from the features that `features` ties."""
