"""Reads text as numbers, under either decimal mark."""

from typing import Literal

import numpy as np
import pandas as pd

DecimalMark = Literal["point", "comma"]

BARE_NUMBER = r"-?\d[\d.,]*"
_NUMBER = {
    "point": r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?%?",
    "comma": r"[+-]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:[eE][+-]?\d+)?%?",
}
CURRENCY_SIGNS = {
    **{"US$": "USD", "CA$": "CAD", "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "A$": "AUD", "C$": "CAD", "S$": "SGD"},
    **{"R$": "BRL", "$": "USD", "£": "GBP", "€": "EUR", "¥": "JPY", "₹": "INR", "₩": "KRW", "₺": "TRY", "₪": "ILS"},
    **{"₦": "NGN", "₱": "PHP", "฿": "THB", "zł": "PLN", "Kč": "CZK"},
}
CURRENCY_CODES = "GBP|USD|EUR|CHF|PLN|CZK|SEK|NOK|DKK|CAD|AUD|NZD|HKD|SGD|JPY|INR|ZAR|BRL|HUF"
_SIGNS = "|".join(sign.replace("$", r"\$") for sign in CURRENCY_SIGNS)
# A UTF-8 file that is opened as Western European, and saved again, has Â£ for £, and this for €.
MISREAD_EURO = "€".encode().decode("cp1252")
_CURRENCY = f"Â£|{MISREAD_EURO}|{_SIGNS}|^(?:{CURRENCY_CODES}|kr\\.?) | ?(?:{CURRENCY_CODES})$| kr\\.?$"
# With no space, a code must be followed by more than the one digit of a class such as EUR6.
_CODE_FIRST = rf"^(?:{CURRENCY_CODES})(-?\d[\d.,]{{2,}})$"
_DASHES = "[\u2010-\u2015\u2212]"


def number_readings(written: "pd.Series") -> dict[str, "pd.Series"]:
    """Return each text as a number under each decimal mark, and as missing where it is not one."""
    text = written if written.str.fullmatch(BARE_NUMBER).all() else _without_trimmings(written)
    return {mark: _as_numbers(text, mark) for mark in _NUMBER}


def _without_trimmings(written: "pd.Series") -> "pd.Series":
    """Return each text without its currency and its spaces between thousands, and with any minus sign in front."""
    text = written.str.replace(_CODE_FIRST, r"\1", regex=True).str.replace(f"{_CURRENCY}|^'", "", regex=True)
    priced = text != written.str.lstrip("'")
    text = text.str.replace(_DASHES, "-", regex=True).str.strip()
    # Accounts write nothing as a dash: £-, or a bare one among sums of money of which none is 0.
    if (dashes := text.str.fullmatch(r"-+(?: ?\?\?)?")).any():
        money = (priced | text.str.contains(r"\d[,. ]\d{3}[.,]\d\d\b"))[~dashes].any()
        text = text.mask(dashes & (priced | (money and not text.str.fullmatch(r"0[.,]?0*").any())), "0")
    text = text.str.replace("(\\d)[ '\u2019\u202f](\\d{3}|%)", r"\1\2", regex=True)
    text = text.str.replace(r"(\d) (\d{3})", r"\1\2", regex=True)
    # 1.200,- is a round sum, but 1200- is a negative one.
    text = text.str.replace(r"(\d[.,])-+$", r"\1", regex=True)
    return text.str.replace(r"^\( ?(.*?) ?\)$|^(.*?) ?-$|^- (.*)$", r"-\1\2\3", regex=True)


def _as_numbers(text: "pd.Series", mark: str) -> "pd.Series":
    valid = text.where(text.str.fullmatch(_NUMBER[mark]))
    plain = valid.str.replace("," if mark == "point" else ".", "").str.replace(",", ".").str.rstrip("%").str.lstrip("+")
    values = plain.astype("float64[pyarrow]").astype(float) / np.where(valid.str.endswith("%"), 100, 1)
    return values.where(np.isfinite(values))
