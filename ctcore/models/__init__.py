"""Networks, training, challengers and saving. This package knows only data frames."""
