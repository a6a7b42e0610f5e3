"""What a column's heading says that it holds, in English and the commoner European languages."""

import re
import unicodedata

from ctcore.portfolio.spelling import words

_NUMBER = r"(i ?d|no|nb|nbr|nr|n|num\w*|ref|reference|key|ident\w*)"
_CODE = r"(code?|cd|codice|codigo)"
_POLICY = (
    r"(insurance ?)?(pol|policy|police|polizz[ae]|poliza|polis[ay]?|apolice|contra[ct]?t|contrat?to|vertrags?|"
    r"cert|certificate|versicherungsscheins?|vs|agreement|umow[ay]|avtals?)"
)
_PERSON = (
    r"(customer|cust|cliente?|insured|policy ?holder|holder|ph|member|account|acct|proposer|party|person|household|"
    r"kunden?|klant|klienta?|assure|assicurato|asegurado|tomador|contraente|versicherungsnehmer)"
)
_OF = r" ?((de|di|do|da|du|del|of) )?"


def _numbered(thing: str, number: str) -> str:
    return rf"^({thing} ?{number}|{number}{_OF}{thing})$"


POLICY_NUMBER = _numbered(_POLICY, _NUMBER)
POLICY = rf"^{_POLICY}$|{_numbered(_POLICY, _CODE)}|^i ?d ?pol|\b{_POLICY} {_NUMBER}\b"
CUSTOMER = rf"^{_PERSON}$|{_numbered(_PERSON, f'({_NUMBER}|{_CODE})')}"
IDENTIFIER = (
    r"\b(id|key|ref|reference|uuid|vin|registration)\b|^i ?d ?pol|"
    r"(pol\w*|quote|customer|contract) ?(id|no|nb|num\w*)$|^column \d|^unnamed"
)
NUMBERED = r"\b(no|nb|nr|num|number)$|nummer$"

_WHOSE = rf"({_PERSON}|driver|drv|owner|contact|user|main|named|first|last|full|given|family|middle|maiden|f|l|\d)"
_NAME = r"(name|nom|nome|nombre|naam|navn|namn|nimi|initials)"
PERSONAL = (
    rf"^({_WHOSE} ?)*{_NAME}({_OF}({_WHOSE}|complet\w*|famille))*$|sur ?name|fore ?name|prenom|(vor|nach|familien)name|"
    r"(voor|achter)naam|cognome|apellido|apelido|nazwisko|\bimie\b|(for|efter|etter)na[mv]n"
)
BIRTH_DATE = r"\bdob\b|birth ?(date|day)|date ?(of ?)?birth|(geburts|geboorte)datum|(date|data|fecha) (d\w )?na[isc]"
CONTACT = (
    r"\be ?mail|courriel|\bcorreo|phone|\btel\b|telefo|\bmobile?\b|\bfax\b|\bhandy\b|\bgsm\b|"
    r"\baddr|adres|anschrift|direccion|indirizzo|\bmorada\b|\bstreet\b|strasse|\bstraat\b|"
    r"\biban\b|passport|national insurance|\bnino\b|\bssn\b|social security|licen[cs]e (no|num|plate)|"
    r"number ?plate|\bvrm\b|kennzeichen|kenteken|immatriculation$|\btarga\b|\bmatricula\b|codice fiscale|\bpesel\b"
)
PLACE = (
    r"post(al)? ?(code|cd|sector|district|area|nummer|nr)|code ?postal|codigo ?postal|\bzip|\b(plz|cap|cp|pc|pcd)\b|"
    r"postleitzahl|poczt|outcode|commune|\bcomune|gemeinde|gemeente|municip|kommun|gmina|insee|\bcity|\btown|\bville\b|"
    r"\b(region|district|sector|area|zone|ward|county|canton|parish|lsoa|msoa|nuts|iris|ort|stadt|tract)\b|"
    r"\bgeo|territor|provinc|departe?ment|locali|suburb"
)
# Classes of risk that can have nearly as many levels as a small book has policies.
CLASS = r"\b(make|model|modele|modell|modelo|marque|marca|brand|abi|occupation|job|profession|trade|sic|nace|breed)\b"
MEASURE = (
    r"\b(age|value|val|sum|amount|mileage|miles|km|power|weight|density|score|income|size|limit|year|months?|days|"
    r"lat|long?|latitude|longitude)\b"
)

TIME_ON_COVER = (
    r"^(earned )?expo|^(policy|vehicle|car|earned) ?(years|months|days)$|"
    r"^(days|months|years) ?on ?(cover|risk)$"
)
HISTORY = (
    r"\bno ?claim|\bnc[db]\b|prior|previous|\bprev\b|\bpast\b|histor|free|\blast\b|since|"
    r"frei|vrij|vorschad|anterieur|anteced|preced|anterior|pregress"
)
CLAIMS = (
    r"claim|\bclm|incurred|\bpaid\b|\bloss|severity|reserve|^cost$|sinist|siniestr|schad(e|en)|szkod|\bskade|"
    r"\b(recover(y|ies)|payout)\b"
)
RENEWAL = r"\b(lapsed?|cancell?ed|cancell?ation|renewed|churn\w*)\b"
OUTCOME = f"{CLAIMS}|{RENEWAL}"
ENDING = r"\b(end|expir\w*|cancel|renews?|retained|surrender\w*|terminat\w*|resili[ae]\w*|storno\w*)\b"
COUNT = r"^(n|nb|nbr|no)\b|^num|\b(count|cnt|nb)$"
SUM = r"\b(value|val|sum|amount|mileage|miles|km|income|limit|price|weight)\b"
PREDICTION = (
    r"incumbent|predict|\bpred\b|\bglm|\bgbm|\bxgb|\blgbm|expected(?! (annual )?(mile|km|us))|fitted|forecast|"
    r"true ?(rate|freq)|\by ?hat\b|^(lambda|freq|frequency)$|modell?ed|model (score|rate|freq|output)|"
    r"prognos|vorhersage|erwartet|previs|prevu|predit|voorspel"
)
PRICE = (
    r"\bprem(?!is|ier)|premium|\b(primes?|primas?|price|prix|preis|precio|prezzo|prijs|tariff?a?|tarief)$|"
    r"^(primes?|primas?|price) |prae?mie|premie\b|beitrag|cotisation|skladka|\b([gn][we]p|ipt|commission|fees?)\b|"
    r"^((technical|tech|base|burn|burning|current|tariff|risk|annual|pure|book|street|quoted) )?(rate|cost)$"
)
NOT_A_PRICE = (
    r"\b(veh\w*|vh|car|list|new|purchase|house|property|catalog\w*|neuf|achat)\b.*\b(price|prix|preis|precio|prijs)|"
    r"\b(price|prix|precio|prezzo)\b.*\b(veh\w*|car|new|neuf|achat)\b|freq|instal|method"
)


def says(name: str, pattern: str) -> bool:
    """Return whether the heading, as lower-case words without accents, matches."""
    letters = unicodedata.normalize("NFKD", words(name).casefold().translate(str.maketrans("łøæ", "loa")))
    return bool(re.search(pattern, "".join(letter for letter in letters if not unicodedata.combining(letter))))
