"""A multiplicative rate book as an Excel workbook that prices quotes by formula."""

import io
from collections.abc import Sequence
from typing import Any

import pandas as pd
import xlsxwriter
from xlsxwriter.utility import xl_range_abs
from xlsxwriter.utility import xl_rowcol_to_cell as cell

from ctcore.history.rule import ALL_INPUTS
from ctcore.portfolio.columns import ADD_ON_PREMIUM, CURRENT, PRICE_PAID
from ctcore.portfolio.options.derivations import Derivation
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.writers import listing
from ctcore.tariff.writers.formulas import BASE_SHEET, FIRST_PERIL, FIRST_ROW, HISTORY_SHEET, SETTINGS, Formulas
from ctcore.tariff.writers.history import stages
from ctcore.wording import capitalised

_INPUT = {"bg_color": "#FFF6D6", "border": 1, "border_color": "#BBBBBB", "align": "left"}
_HEADING = {"bold": True, "bottom": 1, "text_wrap": True}
_IF_BLANK = {CURRENT: "blank for new business", ADD_ON_PREMIUM: "blank for none"}
_IF_BLANK |= dict.fromkeys(ALL_INPUTS, "blank for a new risk")
_HISTORY = "Multiplier for its history"
MOST_STEPS = 8  # from the perils' rates to the price paid
_GUIDE = {
    "Calculator": "Type or pick a quote's values in the yellow cells, and see each relativity and the price.",
    "Test quotes": "Made-up quotes priced by the same formulas, beside the model's own price.",
    "Tables": "A value takes the first row that it matches. Levels must be spelt exactly, including letter case. A "
    "relativity of 0 means that the peril is not covered.",
    "Blank cells": "If the prices are blank, enable editing, so that the formulas are worked out.",
}


def workbook(
    book: RateBook, quotes: pd.DataFrame, heading: str, facts: Sequence[tuple[str, str]], unit: str = "a policy-year"
) -> bytes:
    """Return the Excel file of a rate book.

    `quotes` has the expected price of each. `heading` says on every sheet whether it is signed, and `unit` what
    exposure a price is for.
    """
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as file:
        writer = _Writer(file, book, heading, unit)
        writer.about(facts)
        writer.calculator(quotes.iloc[0])
        writer.test_quotes(quotes)
        writer.base_rates()
        writer.history()
        writer.build_up()
        writer.tables()
    return content.getvalue()


def _derived(factor: Derivation, inputs: dict[str, str]) -> str:
    """Return the formula of a ratio or an age, from the cells of the quote's inputs."""
    first, second = (inputs[name] for name in factor.columns)
    if factor.kind == "ratio":
        return f'IF(OR(LEN({first})=0,LEN({second})=0,{second}=0),"",{first}/{second})'
    return f'IF(OR(LEN({first})=0,LEN({second})=0),"",{first}-{second})'


class _Writer:
    """The writer of a workbook, with a method for each kind of sheet."""

    def __init__(self, file: Any, book: RateBook, heading: str, unit: str) -> None:
        self.unit = unit
        self.file, self.book, self.heading, self.formulas = file, book, heading, Formulas(book)
        self.perils = [peril or "Relativity" for peril in book.perils]
        price = "0.000000" if book.output == "frequency" else "#,##0.00"
        styles: dict[str, dict[str, Any]] = {
            "plain": {},
            "left": {"align": "left"},
            "centre": {"align": "center"},
            "title": {"bold": True, "font_size": 14},
            "note": {"font_color": "#666666"},
            "label": {"bold": True, "valign": "top"},
            "words": {"text_wrap": True, "valign": "top"},
            "text": {"num_format": "@"},
            "heading": _HEADING,
            "over figures": _HEADING | {"align": "right"},
            "over centre": _HEADING | {"align": "center"},
            "typed text": _INPUT | {"num_format": "@"},
            "typed number": _INPUT,
            "relativity": {"num_format": "0.0000"},
            "change": {"num_format": "+0.0#%;-0.0#%"},
            "rate": {"num_format": price, "align": "right"},
            "product": {"num_format": "0.0000" if book.prior_col else price, "bold": True, "top": 1},
            "total": {"num_format": price, "bold": True, "top": 1},
        }
        self.styles = {name: file.add_format(style) for name, style in styles.items()}

    def about(self, facts: Sequence[tuple[str, str]]) -> None:
        sheet = self._sheet("About", "About this tariff", [24, 100])
        for row, (label, text) in enumerate([*facts, ("", ""), *_GUIDE.items()], FIRST_ROW - 1):
            self._put(sheet, row, 0, label, "label")
            self._put(sheet, row, 1, text, "words")
            sheet.set_row(row, 15 * sum(1 + len(line) // 105 for line in text.split("\n")))

    def calculator(self, quote: "pd.Series") -> None:
        book, formulas, count = self.book, self.formulas, len(self.perils)
        sheet = self._sheet("Calculator", "Calculator", [32, 24, 42, *[15] * count, 11])
        self._headings(sheet, ["Factor", "Value", "Priced as", *self.perils, "Table row"], 3)
        first, places = FIRST_ROW + 1, []
        self._put(sheet, FIRST_ROW, 0, "Base rate")
        last = first + len(book.factors) + len(book.pairs)
        others = dict(enumerate([*book.source_inputs, *book.other_inputs], last + 2))
        inputs = {factor.name: cell(first + t, 1) for t, factor in enumerate(book.factors)}
        inputs |= {name: cell(row, 1) for row, name in others.items()}
        for t, factor in enumerate(book.factors):
            if derived := book.formula_of(factor):
                self._put(sheet, first + t, 0, factor.name)
                self._formula(sheet, first + t, 1, _derived(derived, inputs), "left")
            else:
                self._input(sheet, first + t, factor.name, quote[factor.name], t if factor.levels else None)
            places.append(cell(first + t, 3 + count))
            self._formula(sheet, first + t, 3 + count, formulas.place(t, cell(first + t, 1)), "note", array=True)
            self._formula(sheet, first + t, 2, formulas.matched(t, places[t]), "note")
        for row, grid in enumerate(book.pairs, first + len(places)):
            self._put(sheet, row, 0, " x ".join(book.factors[t].name for t in grid.pair))
        self._put(sheet, last, 0, "Base rate x relativities", "label")
        for k in range(count):
            self._formula(sheet, FIRST_ROW, 3 + k, formulas.base(k), "relativity" if book.prior_col else "rate")
            for row, formula in enumerate(formulas.relativities(k, places), first):
                self._formula(sheet, row, 3 + k, formula, "relativity")
            self._formula(sheet, last, 3 + k, f"PRODUCT({xl_range_abs(FIRST_ROW, 3 + k, last - 1, 3 + k)})", "product")
        for row, name in others.items():
            self._input(sheet, row, name, quote[name], None)
            if name in book.other_inputs:
                self._put(sheet, row, 2, _IF_BLANK.get(name, f"for {self.unit}"), "note")
        start = last + 2 + len(others)
        steps = self._steps(
            [cell(last, 3 + k) for k in range(count)], inputs, [cell(start + i, 1) for i in range(MOST_STEPS)]
        )
        for row, (label, formula) in enumerate(steps.items(), start):
            is_price = row == start + len(steps) - 1
            self._put(sheet, row, 0, label, "label" if is_price else "plain")
            self._formula(
                sheet, row, 1, formula, "total" if is_price else "relativity" if label == _HISTORY else "rate"
            )

    def _steps(self, perils: list[str], inputs: dict[str, str], cells: list[str]) -> dict[str, str]:
        """Return the formulas from the perils' rates to the price, which is last. Each goes in the next of `cells`."""
        steps = {_HISTORY: self.formulas.history(inputs)} if self.book.history else {}
        steps |= self._to_premium(perils, inputs, cells[len(steps) :], cells[0] if steps else "")
        if not self.book.adds_to_premium:
            return steps
        taxed = cells[len(steps) - 1]
        if ADD_ON_PREMIUM in inputs:
            taxed = f"({taxed}+IF(LEN({inputs[ADD_ON_PREMIUM]})=0,0,{inputs[ADD_ON_PREMIUM]}))"
        return steps | {
            "Premium tax": f"{self.formulas.setting('tax')}*{taxed}",
            "Price paid": f"{taxed}+{cells[len(steps)]}",
        }

    def _to_premium(self, perils: list[str], inputs: dict[str, str], cells: list[str], history: str) -> dict[str, str]:
        book, formulas = self.book, self.formulas
        price = f"{capitalised(book.output)} for {self.unit}"
        rate = formulas.rate(perils, inputs.get(book.prior_col or "", ""), history)
        if not book.pricing:
            return {price: rate}
        if not book.needs_current:
            return {"Rate": rate, price: formulas.new_business(cells[0])}
        return {
            "Rate": rate,
            "New business price": formulas.new_business(cells[0]),
            "Lowest renewal price": formulas.limit("floor", inputs[CURRENT]),
            "Highest renewal price": formulas.limit("cap", inputs[CURRENT]),
            price: formulas.limited(*cells[1:4]),
        }

    def test_quotes(self, quotes: pd.DataFrame) -> None:
        book, formulas, factors = self.book, self.formulas, [factor.name for factor in self.book.factors]
        names = [*factors, *book.source_inputs, *book.other_inputs]
        expected = f"expected_{PRICE_PAID if book.adds_to_premium else book.output}"
        first_place = 4 + len(names)
        first_peril = first_place + len(factors)
        first_step = first_peril + len(self.perils)
        sheet = self._sheet("Test quotes", "Test quotes", [9, 13, 13, 9, *[17] * (first_step + 3)], fit=False)
        for row, quote in enumerate(quotes.to_dict("records"), FIRST_ROW):
            self._put(sheet, row, 0, quote["quote_id"], "left")
            self._put(sheet, row, 1, quote[expected], "rate")
            inputs = {name: cell(row, column) for column, name in enumerate(names, 4)}
            derived = {each.name: _derived(each, inputs) for each in book.formulas}
            for column, name in enumerate(names, 4):
                if name in derived:
                    self._formula(sheet, row, column, derived[name], "left")
                else:
                    self._put(sheet, row, column, quote[name], "text" if isinstance(quote[name], str) else "left")
            for t in range(len(factors)):
                self._formula(sheet, row, first_place + t, formulas.place(t, cell(row, 4 + t)), "note", array=True)
            places = [cell(row, column) for column in range(first_place, first_peril)]
            for k in range(len(self.perils)):
                product = "*".join([formulas.base(k), *formulas.relativities(k, places)])
                self._formula(sheet, row, first_peril + k, product, "rate")
            steps = self._steps(
                [cell(row, column) for column in range(first_peril, first_step)],
                inputs,
                [cell(row, first_step + i) for i in range(MOST_STEPS)],
            )
            for column, formula in enumerate(steps.values(), first_step):
                self._formula(sheet, row, column, formula, "rate")
            self._formula(sheet, row, 2, cell(row, first_step + len(steps) - 1), "rate")
            agrees = f'IFERROR(IF(ABS({cell(row, 2)}-{cell(row, 1)})<=1E-6*{cell(row, 1)},"yes","NO"),"NO")'
            self._formula(sheet, row, 3, agrees, "centre")
        workings = [*(f"Table row: {name}" for name in factors), *(peril or "Product" for peril in book.perils), *steps]
        self._headings(sheet, ["Quote", "Expected", "By formula", "Agrees", *names, *workings], first_place)
        sheet.write_row(FIRST_ROW - 1, 1, ["Expected", "By formula"], self.styles["over figures"])
        self._put(sheet, FIRST_ROW - 1, 3, "Agrees", "over centre")
        agreed = xl_range_abs(FIRST_ROW, 3, FIRST_ROW + len(quotes) - 1, 3)
        self._formula(
            sheet, 2, 0, f'COUNTIF({agreed},"yes")&" of {len(quotes)} agree to one part in a million."', "label"
        )
        sheet.freeze_panes(FIRST_ROW, 4)

    def base_rates(self) -> None:
        book, sheet = self.book, self._sheet(BASE_SHEET, BASE_SHEET, [32, 19, 19])
        self._headings(sheet, ["Peril", "Base rate", *(["Cover share"] if book.prior_col else [])], 1)
        for k, peril in enumerate(book.perils):
            self._put(sheet, FIRST_ROW + k, 0, peril or "All claims")
            self._put(sheet, FIRST_ROW + k, 1, book.base[k])
            if book.prior_col:
                self._put(sheet, FIRST_ROW + k, 2, book.cover_shares[k])
        if book.pricing:
            for row, (name, label) in enumerate(SETTINGS.items(), self.formulas.settings_row):
                if name != "tax" or book.adds_to_premium:
                    style = "change" if name in ("floor", "cap", "tax") else "plain"
                    self._put(sheet, row, 0, label)
                    self._put(sheet, row, 1, getattr(book.pricing, name), style)

    def history(self) -> None:
        if not self.book.history:
            return
        sheet = self._sheet(HISTORY_SHEET, "Each risk's own history", [24, 28, 15, 15, 15])
        rule = "Multiplier = (kappa x the row above's, or 1, + balance x actual) / (kappa + expected). See README.txt."
        self._put(sheet, 2, 0, rule, "note")
        table = stages(self.book.history)
        self._headings(sheet, list(map(capitalised, table.columns)), 2)
        for row, values in enumerate(table.to_numpy(), FIRST_ROW):
            for column, value in enumerate(values):
                self._put(sheet, row, column, value)

    def build_up(self) -> None:
        if not self.book.loadings:
            return
        sheet, table = self._sheet("Build-up", "Build-up", [20] * 5), self.book.loadings.build_up.as_table()
        self._put(sheet, 2, 0, "For the record. The base rates and tables already hold these figures.", "note")
        self._headings(sheet, list(map(capitalised, table.columns)), 4)
        for row, values in enumerate(table.to_numpy(), FIRST_ROW):
            for column, value in enumerate(values):
                self._put(sheet, row, column, value)

    def tables(self) -> None:
        book, names = self.book, iter(self.formulas.sheets)
        for factor, table in zip(book.factors, self.formulas.tables, strict=True):
            self._table(next(names), factor.name, table, FIRST_PERIL)
        for j, grid in enumerate(book.pairs):
            title = f"Pair {j + 1}: " + " x ".join(book.factors[t].name for t in grid.pair)
            self._table(next(names), title, listing.two_way(book, j), 2)

    def _table(self, name: str, title: str, table: pd.DataFrame, keys: int) -> None:
        sheet = self._sheet(name, title, [12, 26 if "level" in table else 15, *[15] * (table.shape[1] - 2)])
        headings = [capitalised(column.replace("_", " ")) for column in table]
        headings[keys : keys + len(self.perils)] = self.perils
        self._headings(sheet, headings, keys)
        for column, (_, values) in enumerate(table.items()):
            style = "left" if column < keys else "relativity" if column < keys + len(self.perils) else "plain"
            for row, value in enumerate(values.tolist(), FIRST_ROW):
                if style == "relativity" and pd.isna(value):  # a blank cell would price at nil
                    self._formula(sheet, row, column, "NA()", style)
                else:
                    self._put(sheet, row, column, value, "text" if isinstance(value, str) else style)
        sheet.freeze_panes(FIRST_ROW, 0)

    def _sheet(self, name: str, title: str, widths: list[int], *, fit: bool = True) -> Any:
        sheet = self.file.add_worksheet(name)
        for column, width in enumerate(widths):
            sheet.set_column(column, column, width)
        self._put(sheet, 0, 0, title, "title")
        self._put(sheet, 1, 0, self.heading, "note")
        sheet.set_landscape()
        if fit:
            sheet.fit_to_pages(1, 0)
        return sheet

    def _headings(self, sheet: Any, headings: list[str], first_figures: int) -> None:
        for column, heading in enumerate(headings):
            self._put(sheet, FIRST_ROW - 1, column, heading, "heading" if column < first_figures else "over figures")

    def _input(self, sheet: Any, row: int, label: str, value: Any, levels_of: int | None) -> None:
        """Write a cell to type in. One formatted as text keeps what is typed or picked, such as 007, as it is."""
        self._put(sheet, row, 0, label)
        self._put(sheet, row, 1, value, "typed text" if isinstance(value, str) else "typed number")
        if levels_of is not None:
            levels = xl_range_abs(FIRST_ROW, 1, FIRST_ROW + len(self.book.factors[levels_of].levels) - 1, 1)
            source = f"='{self.formulas.sheets[levels_of]}'!{levels}"
            sheet.data_validation(row, 1, row, 1, {"validate": "list", "source": source, "show_error": False})

    def _put(self, sheet: Any, row: int, column: int, value: Any, style: str = "plain") -> None:
        if pd.isna(value):
            sheet.write_blank(row, column, None, self.styles[style])
        elif not isinstance(value, str):
            sheet.write_number(row, column, value, self.styles[style])
        elif value.startswith("<r>"):  # which XlsxWriter would take for its own markup
            sheet.write_rich_string(row, column, value[0], self.styles["plain"], value[1:], self.styles[style])
        else:
            sheet.write_string(row, column, value, self.styles[style])

    def _formula(self, sheet: Any, row: int, column: int, formula: str, style: str, *, array: bool = False) -> None:
        """Write a formula with no stored result, so that a spreadsheet must work it out."""
        sheet.write_formula(row, column, f"{{={formula}}}" if array else f"={formula}", self.styles[style], "")
