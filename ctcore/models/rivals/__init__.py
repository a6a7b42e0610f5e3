"""The GLM and the GBM that every model is compared with."""
