"""The words by which a tariff's headings and rows say what they hold. Each pattern is for `spelling.words`."""

import re

from ctcore.portfolio.spelling import words

RELATIVITY = (
    r"relativit\w*|rels?|multipliers?|factors?|coefficients?|coeff?s?|loadings?|loads?|discounts?|surcharges?|"
    r"differentials?|index|adjustments?|estimate|beta|faktor"
)
VAGUE_FIGURE = r"rates?|values?|rating|all|covers|perils|pct|percent|amount"
FACTOR = r"(rating |risk )?(factor|variable|feature|table|term|field|facteur|faktor|merkmal)( name)?"
LEVEL = r"(factor )?(levels?|bands?|category|class|value|ranges?|group|label|key|option|code|modalit\w+|niveau|stufe)"
COVER = r"(covers?|coverage|perils?|section|guarantee|garantie)( name| type)?"
FROM = r"from|min|minimum|lower|low|start|at least|over|above"
TO = r"up to|to|max|maximum|upper|high|end|below|under|less than"
SECOND = r"second|2 nd|2|b"
FIRST = r"first|1 st|1|a"
STATISTIC = (
    r"exposures?|policies|policy years|count|weights?|share|mix|std|se|error|ci|95|credibility|p value|lower|upper|"
    r"notes?|comments?|description|remarks?|date|version|gwp|earned|written|loss ratio|observed|actual|^claims$"
)
ROW_NUMBER = r"|no|nr|id|row|ref|order"
BASE = r"base (annual |risk |pure )?(rates?|premiums?|costs?|frequency|frequencies|price|value)|intercept"
MINIMUM = r"min(imum)? (annual )?premium"
TOTAL = r"(grand )?total( .*)?|(weighted )?average|overall"
NOT_A_COVER = r"total|minimum|maximum|min|max|fees?|expenses?|tax|ipt|commission|profit|version|year|date|effective"
FRONT = r"cover (sheet|page)|notes?|(table of )?contents|index|versions?|(change )?log|read ?me"
VERSION = r"current|proposed|old|new|previous|prior|existing|fitted|selected|indicated|(19|20)\d\d"
FILLER = rf"{RELATIVITY}|tables?|bands?|banded|levels?|ranges?|by|for|of|rating|rates|tariff|bound|limit|^\d+"


def says(text: str, pattern: str) -> bool:
    """Return whether the whole of a text is one of the pattern's phrases."""
    return bool(re.fullmatch(pattern, words(text)))


def mentions(text: str, pattern: str) -> bool:
    return bool(re.search(rf"\b(?:{pattern})\b", words(text)))


def without(text: str, pattern: str) -> str:
    """Return a text's words, less any of the pattern's phrases."""
    return " ".join(re.sub(rf"\b(?:{pattern})\b", " ", words(text)).split())


def is_base(text: str) -> bool:
    return mentions(text, BASE) or says(text, "bases?|constant")


def spellings(name: str) -> list[str]:
    """Return a name as it stands, and as it is without what surrounds a factor's name in a title."""
    bare = re.sub(r"\(.*?\)", "", name.rpartition(":")[2])
    return [each for each in dict.fromkeys([name, bare.strip(), without(bare, FILLER)]) if each]


def two_names(text: str) -> list[str]:
    """Return the two factors in a name such as "Age x Fuel", or nothing."""
    parts = re.split(r"\s*[\\/\u00d7*]\s*|[ _](?:x|by|vs?\.?|and|&)[ _]", text.rpartition(":")[2], flags=re.IGNORECASE)
    names = [part.strip() for part in parts if without(part, FILLER)]
    return names if len(names) == 2 else []
