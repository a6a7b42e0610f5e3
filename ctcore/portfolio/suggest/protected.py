"""Protected characteristics, tenure and their stand-ins, which are audited and never priced."""

import pandas as pd

from ctcore.portfolio.spelling import is_text
from ctcore.portfolio.suggest.headings import says

MOST_GROUPS = 30

_EQUALITY_ACT = "a protected characteristic under the Equality Act 2010"
_SEX = (
    r"(?<!\bes)(?<!sus)(?<!middle)(?<!wes)sex|gender|\b(is ?)?(fe)?male\b|\bm ?f\b|geschlecht|geslacht|\bsesso\b|"
    r"\bgenero\b|\b(plec|kon|kjonn|sukupuoli|pohlavi)\b|\b(salutation|honorific|civilite|anrede|aanhef)\b|"
    r"^(\w*(driver|holder|insured|customer|client|ph) )?title$"
)
_RACE = (
    r"ethni|\betni|\brace\b|racial|\braza\b|na[tzc]ionali(t|dad)|citizen|cittadinanza|staats(angeh|b)|obywatel|narodow|"
    r"(country|place|town|city) ?(of ?)?birth|birth ?(country|place|town|city)|\bborn (in|abroad)|\b(uk|foreign) born|"
    r"geburts(land|ort)|geboorte(land|plaats)|(pays|lieu|pais|lugar|paese|luogo|stato) (d\w )?(naiss|nacim|nasci)|"
    r"(kraj|miejsce) urodz|fodelseland|migrant|immigra|mother tongue|(first|native) language"
)
_TENURE = (
    r"tenure|(years?|yrs|months|time) ?(with ?(us|insurer|company)|as ?(a )?(customer|client|member))|loyalty|"
    r"(customer|client|member|insured|kunde|klant) ?(since|seit|depuis|desde|sinds)|"
    r"^(anciennete|antiguedad|anzianita|antiguidade)$|kundendauer|bestandsdauer|"
    r"(anciennete|antiguedad|anzianita|antiguidade) (d\w+ )?(client|contra|pol)"
)
_BY_LAW = {
    _SEX: f"sex is {_EQUALITY_ACT}, and the exception for insurance ended on 21 December 2012",
    _RACE: f"race is {_EQUALITY_ACT}",
    r"religi|\bfaith\b|konfession|godsdienst|geloof|wyznanie": f"religion or belief is {_EQUALITY_ACT}",
    r"disab|pregnan|maternity|handicap|behinder|discapac|niepelnospr|schwanger|zwanger|grossesse|embaraz|gravid": (
        f"it records {_EQUALITY_ACT}"
    ),
    r"vulnerab": "vulnerability is kept to monitor customers' outcomes, not to price them",
    _TENURE: "tenure is kept to check that long-standing customers fare no worse",
}
RENEWAL_FLAG = r"\bnew business\b|^is renewal$|^renewal (flag|ind\w*)$|\bnew (or |vs? )?renewal|\bnb rnl?\b"
# Usually tenure, but a policy's duration can also be its term.
_LIKE_TENURE = (
    r"\b(pol|policy|contract|relationship) ?(sit )?(duration|dur|age|seniority|vintage)\b|^seniority$|"
    r"(customer|client) (duration|seniority|years)|duration (of )?(pol|contract)|(years?|yrs) (insured|in force|held)|"
    r"\brenewals\b|renewal (count|no|num\w*)|times renewed|vertrags(dauer|alter)|duree (du )?contrat|"
    rf"(years?|yrs|months|time) on (the )?books?|renewal cycle|{RENEWAL_FLAG}"
)

_GROUPS = [
    "male female man woman men women homme femme masculin féminin feminin männlich maennlich weiblich mann frau vrouw "
    "hombre mujer masculino femenino feminino maschio femmina uomo donna homem mulher mężczyzna kobieta mand kvinde "
    "kvinna kvinne mies nainen muž žena",
    "mr mrs ms miss mx m mme mlle monsieur madame mademoiselle herr frau dhr mevr mw sr sra srta sig sig.ra pan pani",
    "christian catholic protestant muslim jewish hindu sikh buddhist katholisch evangelisch catholique musulman",
    "asian caucasian african caribbean hispanic chinese indian pakistani bangladeshi",
]
_NEW_BUSINESS, _RENEWAL = r"new( ?business| ?bus| customer)?|nb", r"renewal|rn|rnl|ren|existing customer"
_INITIALS = [{"m", "f"}, {"h", "f"}, {"m", "w"}, {"m", "v"}, {"h", "m"}, {"m", "k"}]
_OTHER_INITIALS = set("uxnodc")  # unknown, not stated, other, diverse, company


def protection(name: str) -> str | None:
    """Return why a column may not be a rating factor, if its name says so."""
    return next((reason for pattern, reason in _BY_LAW.items() if says(name, pattern)), None)


def is_tenure(name: str) -> bool:
    """Return whether a heading speaks of how long a customer has stayed, and of no other protected trait."""
    return says(name, f"{_TENURE}|{_LIKE_TENURE}") and protection(name) in (None, _BY_LAW[_TENURE])


def seems_protected(column: "pd.Series") -> bool:
    """Return whether a column seems protected. M and F may mean something else, so it can still be made a factor."""
    if says(str(column.name), _LIKE_TENURE):
        return True
    if not is_text(column) or len(column.cat.categories) > MOST_GROUPS:
        return False
    shares = column.value_counts(normalize=True)
    shares = shares.groupby(shares.index.astype("str").str.lower().str.rstrip(".")).sum()
    if all(shares[shares.index.str.fullmatch(kind)].sum() > 0.02 for kind in (_NEW_BUSINESS, _RENEWAL)):
        return True
    letters = {level for level in shares.index if len(level) == 1 and level.isalpha()}
    if any(letters - _OTHER_INITIALS == pair and shares[list(pair)].sum() > 0.2 for pair in _INITIALS):
        return True
    by_group = (shares[shares.index.isin(group.split())] for group in _GROUPS)
    return any(len(levels) > 1 and levels.sum() > 0.1 and len(letters) < 3 for levels in by_group)
