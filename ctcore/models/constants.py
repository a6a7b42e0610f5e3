"""What a model file of format 1 depends on but does not hold. None of it ever changes.

A model that wants another value takes a constant of its own, or saves the value in its file.
"""

# With another value, a stored model would open and give other prices.
GAIN = 4.0  # in the gated network, on what attention adds to the prior's value, which is an average over the factors
OWN_EFFECT_YEARS = 20.0  # exposure at which a single value's own embedding counts by half
NORM_EPSILON = 1e-5
LEVEL_KAPPA = 25.0  # expected claims at which a new level is half credible: levels differ by about 1 / sqrt(25) = 20%
TRUST_SCALE = 10.0  # a factor's residual counts by this multiple of its stored trust

# With another value, an in-context model could find other neighbours.
SPARE = 16  # neighbours fetched beyond the context's size, to stand in for any that are ruled out
EXACT_UP_TO = 20_000  # cells; a larger pool is searched by cluster
CLUSTERS_PER_ROOT = 1.5  # times the square root of the number of cells
CELLS_PER_CLUSTER = 50  # sampled to place the clusters
PROBES = 12  # clusters searched for each policy

# With another value, stored weights would not fit their network.
GATED_PIECES = 16
DEEP_PIECES = 10
DEEP_LAYERS = 3
DECODER_WIDTH = 16
CONTEXT_LAYERS = 2
OUTCOME_WIDTH = 8
