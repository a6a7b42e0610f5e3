"""Does it beat what we run? The model against the rates in force and its challengers."""
