"""The tariff behind the synthetic book's latest premiums, as a pricing team would keep it in a workbook."""

import io
from itertools import pairwise

import numpy as np
import pandas as pd

from ctcore.demo.synthetic_cost import LOADING, OLDEST_LOADING, PERILS, RATE_RISE
from ctcore.portfolio import synthetic

NAME = "Live tariff"
RATE_RISES = 2  # from 2022 to 2024
_BASE = synthetic.BASE * synthetic.INCUMBENT_LEVEL * LOADING * (1 + RATE_RISE) ** RATE_RISES
_AGES = synthetic.AGE_BANDS | {70: synthetic.AGE_BANDS[70] * OLDEST_LOADING}


def premium(risks: pd.DataFrame) -> np.ndarray:
    """Return what the workbook charges each risk for a year."""
    covered = [p.share * p.severity * (risks["cover"].isin(p.covers) if p.covers else 1) for p in PERILS[:3]]
    price = _BASE * sum(covered) * synthetic.NCD_STEP ** risks["ncd_years"].clip(upper=9)
    for name, bands in (("driver_age", _AGES), ("annual_mileage", synthetic.MILEAGE_BANDS)):
        price *= np.array(list(bands.values()))[np.digitize(risks[name], list(bands)[1:])]
    for name, levels in synthetic.LEVELS.items():
        price *= risks[name].map({level: row[1] for level, row in levels.items()}).astype(float).fillna(1)
    return np.asarray(price)


def workbook() -> bytes:
    """Return the workbook, with a base rate for each cover and a sheet for each factor."""
    perils = PERILS[:3]
    sheets = {
        "Base rates": pd.DataFrame(
            {"Cover": [peril.name for peril in perils], "Base rate": [_BASE * p.share * p.severity for p in perils]}
        )
    }
    tables = {
        "driver_age": _ranges(_AGES),
        "annual_mileage": _ranges(synthetic.MILEAGE_BANDS),
        "ncd_years": {str(years): synthetic.NCD_STEP**years for years in range(9)} | {"9+": synthetic.NCD_STEP**9},
    }
    for name, levels in synthetic.LEVELS.items():
        tables[name] = {level: relativity for level, (_, relativity) in levels.items()}
    tables["make"]["Any other"] = 1.0
    for name, table in tables.items():
        title = name.replace("_", " ").capitalize()
        sheet = pd.DataFrame({title: list(table), "Relativity": list(table.values())})
        if name == "cover":
            relativity = sheet.pop("Relativity")
            for peril in perils:
                sheet[peril.name] = relativity * (sheet[title].isin(peril.covers) if peril.covers else 1)
        sheets[title] = sheet
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="xlsxwriter") as writer:
        for title, sheet in sheets.items():
            sheet.to_excel(writer, sheet_name=title, index=False, startrow=2)
            writer.sheets[title].write(0, 0, f"Synthetic motor tariff, in force from 1 January 2024: {title.lower()}")
            writer.sheets[title].set_column(0, sheet.shape[1], 26)
    return content.getvalue()


def _ranges(bands: dict[int, float]) -> dict[str, float]:
    starts = list(bands)
    names = [*(f"{start} to {stop - 1}" for start, stop in pairwise(starts)), f"{starts[-1]}+"]
    return dict(zip(names, bands.values(), strict=True))
