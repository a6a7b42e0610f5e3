"""Shows whether a rating engine's prices are the model's, and why not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ctcore.review.sections import Block, Columns, Section, Table, Verdict
from ctcore.tariff.checking.explanation import Fault
from ctcore.wording import capitalised, counted, in_money, listed

MOST_SHOWN = 10
_SETTINGS = {
    "cap": "cap on a renewal's rise",
    "floor": "floor on a renewal's fall",
    "minimum": "minimum price",
    "fixed_expense": "fixed expense",
    "scale": "loading on the rate",
}


@dataclass(frozen=True)
class PriceCheck:
    """A rating engine's prices beside the model's, with the causes of any differences."""

    prices: pd.DataFrame  # by row of the file: `engine`, `model`, `tolerance`, `matches` and `explained`
    faults: list[Fault]
    sign: str | None  # of the currency, and empty if that is not known; None if prices are not money
    is_signed: bool
    untested: list[str]  # what no quote in the file tries
    file_hash: str
    checked: str = ""  # which figure the prices were taken for, where there are two

    @property
    def wrong(self) -> pd.DataFrame:
        """Return the prices that do not match, with their `difference`."""
        wrong = self.prices[~self.prices["matches"]]
        return wrong.assign(difference=wrong["engine"] - wrong["model"])

    @property
    def figures(self) -> dict[str, Any]:
        """Return the figures for `--json`. A difference is the engine's less the model's, for one unit a quote."""
        wrong = self.wrong
        return {
            "matches": wrong.empty,
            "quotes": len(self.prices),
            "mismatches": len(wrong),
            "unpriced": int(wrong["engine"].isna().sum()),
            "unexplained": int((~wrong["explained"]).sum()),
            "overcharged": float(wrong["difference"].clip(lower=0).sum()),
            "undercharged": float(wrong["difference"].clip(upper=0).abs().sum()),
            "net": float(wrong["difference"].sum()),
            "tolerance": float(self.prices["tolerance"].min()),
            "faults": [self._figures_of(fault) for fault in self.faults],
            "untested": self.untested,
            "file_hash": self.file_hash,
        }

    def _figures_of(self, fault: Fault) -> dict[str, Any]:
        rows = self.prices[fault.quotes & ~self.prices["matches"]]
        figures = {name: value for name, value in vars(fault).items() if name != "quotes"}
        net = float((rows["engine"] - rows["model"]).sum())
        return figures | {"quotes": len(rows), "net": net, "finding": _described(fault, self.sign)}

    def amount(self, value: float) -> str:
        """Write a total, in money or in claims."""
        if self.sign is not None:
            return in_money(value, self.sign, 2)
        return f"{value:,.2f} claims" if abs(value) >= 1 else f"{_small(value)} claims"

    @property
    def finding(self) -> str:
        """Say how many prices match, and what the rest come to."""
        figures, model = self.figures, "the signed model" if self.is_signed else "this model, which is not in force"
        if figures["matches"]:
            return f"{counted(figures['quotes'], 'price')} checked, and every one matches {model}."
        verb = "does" if figures["mismatches"] == 1 else "do"
        sentences = [
            f"{figures['mismatches']:,} of {counted(figures['quotes'], 'price')} {verb} not match {model}.",
            f"With one unit of exposure for each quote, the engine is {self.amount(figures['overcharged'])} over and "
            f"{self.amount(figures['undercharged'])} under, in a total of {self.amount(self.prices['model'].sum())}.",
        ]
        if figures["unpriced"]:
            sentences.append(f"It gave no price for {counted(figures['unpriced'], 'quote')}.")
        return " ".join(sentences)

    @property
    def notes(self) -> list[str]:
        """Say what was left unexplained or untried, and what was allowed for rounding."""
        wrong, notes = self.wrong, []
        if len(left := wrong[~wrong["explained"] & wrong["engine"].notna()]):
            notes.append(f"No exact cause was found for {counted(len(left), 'price')}.")
            largest = (left["engine"] / left["model"] - 1).abs().max()
            if len(left) > len(self.prices) / 2 and largest < 0.05:
                notes[0] += f" None is out by more than {largest:.2%}, as when relativities are rounded."
        notes += [self.checked] if self.checked else []
        if self.untested:
            notes.append(f"Not tried by any quote in the file: {'; '.join(self.untested)}.")
        allowed = self.prices["tolerance"].min()
        notes.append(
            f"Allowed for rounding: {self.amount(allowed) if self.sign is not None else _small(allowed)} on a price."
        )
        return notes


def _small(value: float) -> str:
    """Write a small figure to three significant digits, with no exponent."""
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _described(fault: Fault, sign: str | None) -> str:
    levels, peril = listed(fault.levels, 6), f" for {fault.peril}" if fault.peril else ""
    times = " to ".join(f"{multiplier:.5g}" for multiplier in fault.multipliers)
    match fault.kind:
        case "base rate":
            cause = f"The base rate{peril} is {times} times the model's."
        case "relativity":
            cause = f"{fault.factor} {levels}: the relativity{peril} is {times} times the model's."
        case "band edge":
            edge = f"the edge at {fault.signed:.10g} has moved"
            cause = f"{fault.factor} {levels} is priced as the band {fault.priced_as}: {edge}."
        case "pricing":
            signed, in_engine = (_setting(fault.factor, value, sign) for value in (fault.signed, fault.observed))
            cause = f"The {_SETTINGS[fault.factor]} is {in_engine} in the engine, and {signed} in the model."
        case "build-up":
            cause = _in_the_build_up(fault)
        case "history":
            cause = "The engine leaves out each risk's history."
            if fault.factor:
                cause = (
                    f"History's {fault.factor} is {fault.observed:.5g} in the engine, and {fault.signed:.5g} in the "
                    "model."
                )
        case "history inputs":
            cause = (
                "Probably the inputs for history, since only risks with a history are wrong. Add the engine's own "
                "inputs to the file to test all else, and compare them with those in a price list."
            )
        case "suspect":
            cause = f"Probably {fault.factor} {levels}: no price there is right, but the file does not prove why."
        case "pattern":
            cause = (
                f"Probably the table for {fault.factor}: it accounts for {fault.observed:.0%} of how the differences "
                "vary."
            )
    return f"{cause} It could equally be {', or '.join(fault.alternatives)}." if fault.alternatives else cause


def _in_the_build_up(fault: Fault) -> str:
    item = {"tax": "premium tax", "add_ons": "premium of add-ons"}.get(fault.factor, fault.factor.replace("_", " "))
    where = f" for {fault.peril}" if fault.peril else f" for the channel {fault.levels[0]}" if fault.levels else ""
    if not fault.observed:
        return f"The engine leaves out the {item}{where}."
    signed = "differs by channel" if fault.signed is None else f"{100 * fault.signed:.4g}%"
    return f"The {item}{where} is {100 * fault.observed:.4g}% in the engine, and {signed} in the model."


def _setting(name: str, value: float | None, sign: str | None) -> str:
    if value is None or (not value and name in ("minimum", "fixed_expense")):
        return "absent"
    if name in ("cap", "floor"):
        return f"{100 * value:+.4g}%"
    return in_money(value, sign, 2) if sign is not None and name != "scale" else f"{value:.6g}"


def go_live(check: PriceCheck) -> Section:
    """Write the section on a check of an engine's prices."""
    figures, unit = check.figures, f" ({check.sign.strip()})" if check.sign else ""
    blocks: list[Block] = []
    if figures["faults"]:
        columns: Columns = {"finding": ("Cause", "text"), "quotes": ("Quotes", "count")}
        columns["net"] = (f"Engine less model{unit}", "2" if check.sign is not None else "signed")
        blocks.append(Table.of("What explains them", pd.DataFrame(figures["faults"]), columns))
        if np.sum([fault.quotes for fault in check.faults], axis=0).max() > 1:
            blocks.append("A quote with two causes is counted under both.")
    if figures["mismatches"]:
        wrong = check.wrong.sort_values("difference", key=abs, ascending=False, na_position="first").head(MOST_SHOWN)
        columns = {"row": ("Row of the file", "count")}
        for name in ("engine", "model", "difference"):
            columns[name] = (capitalised(name) + unit, "2" if check.sign is not None else "plain")
        blocks.append(Table.of("The largest differences", wrong.reset_index(names="row"), columns))
    passed: Any = "green" if check.is_signed else "amber"
    verdict = Verdict("go_live", "The engine's prices", passed if figures["matches"] else "red", check.finding)
    return Section("Go-live check", [*blocks, *check.notes], [verdict], f"The file's SHA-256 is {check.file_hash}.")
