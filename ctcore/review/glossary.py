"""One line for each term that a committee member meets."""

TERMS = {
    "A/E": "Actual claims over expected claims. Above 1, the model predicts too few.",
    "Attention": "The share of the model's regard that goes to a factor. With P, the shares add up to 1.",
    "Challenger": "A GLM or GBM (gradient-boosted trees) fitted on the same data, for comparison.",
    "Deviance": "How far predictions are from the claims. Lower is better.",
    "Double lift": "Policies banded by how much two models disagree, to see which the claims follow.",
    "Exposure": "Time on cover, in policy-years.",
    "False-discovery rate": "The share of flagged segments that may be flagged by chance alone.",
    "Gini": "How well a model ranks low and high risks. Zero is no ranking.",
    "Holdout": "Rows kept back from training, to test the model on.",
    "ICL": "In-context learning: adjusting a price by the outcomes of comparable policies, without retraining.",
    "Incumbent": "The model now in use, given as a column of predictions.",
    "Members' spread": "The price is the mean of several networks, the members. This is how much they differ.",
    "P": "The weight on the prior: the attention that goes to the portfolio as a whole, and not to a policy's factors.",
    "Permutation importance": "How much worse the model gets when a factor's values are shuffled.",
    "Prior estimate": "The frequency predicted before any factor is known.",
    "Rebase": "Scale all predictions by one number, so that totals agree.",
    "SHAP": "A split of one price among its factors that adds up exactly.",
    "Stability index": "How far the mix of business has moved. Zero is no change.",
    "Z": "Credibility: the weight given to a segment's or a value's own experience, from 0 to 1.",
}
