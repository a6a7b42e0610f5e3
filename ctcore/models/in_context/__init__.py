"""ICL-CT: a fitted model that also consults a pool of policies with known outcomes."""
