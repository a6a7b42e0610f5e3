"""One line for each term that a committee member meets."""

from collections.abc import Iterable

from ctcore.responses.response import Response
from ctcore.responses.words import Words

TERMS = {
    "A/E": "Actual claims over expected claims. Above 1, the model predicts too few.",
    "Attention": "A factor's share of what the model knows about a policy. With P, the shares add up to 1.",
    "Book": "A line of business. One model is in force for each.",
    "Challenger": "A GLM or a GBM fitted on the same data, for comparison.",
    "CT": "Credibility Transformer: a model that weighs each rating factor's experience against a prior.",
    "Deviance": "The measure of a model's error in predicting. Most is chance, so a gap of 0.1% can matter.",
    "Double lift": "Policies banded by how much two models disagree, to see which the claims follow.",
    "Epoch": "One round of training on the learning data.",
    "False-discovery rate": "The share of flagged segments that may be flagged by chance alone.",
    "GBM": "Gradient-boosted trees: accurate, but hard to explain.",
    "Gini": "How well a model ranks low and high risks. Zero is no ranking.",
    "GLM": "Generalised linear model: the traditional tariff, with one multiplier for each factor.",
    "Holdout": "Rows kept back from training, to test the model on. A refit learns from them afterwards.",
    "ICL": "In-context learning: adjusting a price by the outcomes of comparable policies, without retraining.",
    "Incumbent": "The model now in use, given as a column of predictions.",
    "Interval": "The range that holds the true figure 95 times in 100, given the chance in claims.",
    "Kappa": "The volume of experience at which it gets half the weight.",
    "Leakage": "A factor or prediction that was written after the claims, and so flatters any model that uses it.",
    "Learning data": "The rows that the model was trained on. Results on them flatter it.",
    "Lorenz curve": "The share of claims that comes from the lowest-priced share of exposure.",
    "Manual rate": "The prior times one relativity for each factor, before any interaction.",
    "Networks' spread": "The price is the mean of several networks' prices. This is how much they differ.",
    "P": "The weight on the prior, from 0 to 1. In the default model it rises with the doubt about a price.",
    "Permutation importance": "How much worse the model gets when a factor's values are shuffled.",
    "Prior estimate": "The price before any factor is known: the portfolio's rate, or the current tariff's.",
    "Rank correlation": "How far two measures put things in the same order, from -1 (opposite) to +1 (the same).",
    "Rebase": "Scale all predictions by one number, so that totals agree.",
    "Refit": "The same recipe as the tested fit, fitted again on all rows. Where there is one, it is what is signed.",
    "Relativity": "The price at one value of a factor, as a multiple of the price if that value were not known.",
    "SHAP": "A split of one price among its factors that adds up exactly.",
    "Stability index": "How far the mix of business has moved. Zero is no change.",
    "Tested fit": "The model as fitted without the holdout. Every figure on the holdout is its own.",
    "Z": "Credibility: the weight given to a segment's or a value's own experience, from 0 to 1.",
}


def glossary(responses: Iterable[type[Response]], words: Words | None = None) -> dict[str, str]:
    """Return every term, with those of these responses, in alphabetical order. `words` rewords the general ones."""
    general = {term: words.reworded(meaning) for term, meaning in TERMS.items()} if words else TERMS
    terms = general | {term: meaning for response in responses for term, meaning in response.glossary.items()}
    return dict(sorted(terms.items(), key=lambda pair: pair[0].lower()))
