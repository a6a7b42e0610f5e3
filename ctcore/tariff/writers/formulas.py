"""The spreadsheet formulas that price a quote. Each method takes the addresses of cells, and gives a formula.

Text is matched with EXACT, since look-up functions ignore case, read * and ? as wildcards, and take "007" for 7.
"""

from xlsxwriter.utility import xl_range_abs, xl_rowcol_to_cell

from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.writers import listing

FIRST_ROW = 4  # of a table's figures, counting from 0
FIRST_PERIL = 3  # the column of a one-way table
BASE_SHEET, HISTORY_SHEET = "Base rates", "History"
SETTINGS = {
    "scale": "Loading on the rate",
    "fixed_expense": "Fixed expense",
    "minimum": "Minimum price",
    "floor": "Floor on a renewal's change",
    "cap": "Cap on a renewal's change",
    "tax": "Premium tax",
}


class Formulas:
    """The formulas for one rate book's workbook."""

    def __init__(self, book: RateBook) -> None:
        self.book, self.sheets = book, listing.table_names(book)
        self.tables = [listing.one_way(book, t) for t in range(len(book.factors))]
        self.settings_row = FIRST_ROW + len(book.perils) + 1

    def column(self, t: int, column: int) -> str:
        """Return the address of one column of a factor's table."""
        return f"'{self.sheets[t]}'!{xl_range_abs(FIRST_ROW, column, FIRST_ROW + len(self.tables[t]) - 1, column)}"

    def place(self, t: int, value: str) -> str:
        """Return an array formula for the row of its factor's table that a value takes."""
        factor, last = self.book.factors[t], len(self.tables[t])
        match, first, second = (self.column(t, column) for column in range(FIRST_PERIL))
        if factor.kind == "continuous":
            band = f"1+SUM(ISNUMBER({first})*({first}<={value}))"
            return f"IF(LEN({value})=0,{last},IF(ISNUMBER({value}),{band},NA()))"
        otherwise = str(last)
        if factor.parents.prefixes:
            otherwise = f"IFERROR(MATCH(1,({second}=LEN({value}))*EXACT(LEFT({value},LEN({first})),{first}),0),{last})"
        level = f'MATCH(1,({match}="{listing.LEVEL}")*EXACT({first},{value}),0)'
        return f"IF(LEN({value})=0,{last - 1},IFERROR({level},{otherwise}))"

    def matched(self, t: int, place: str) -> str:
        """Return a formula for that row, in words."""
        match, first, second = (f"INDEX({self.column(t, column)},{place})" for column in range(FIRST_PERIL))
        if self.book.factors[t].kind == "categorical":
            return f'IF({match}="{listing.OTHER}","any other level",{match}&IF(LEN({first})>0,": "&{first},""))'
        return f'{match}&IF(ISNUMBER({first})," from "&{first},"")&IF(ISNUMBER({second})," below "&{second},"")'

    def relativities(self, k: int, places: list[str]) -> list[str]:
        """Return formulas for one peril's relativities, from each factor's table and then each two-way table."""
        formulas = [f"INDEX({self.column(t, FIRST_PERIL + k)},{place})" for t, place in enumerate(places)]
        for j, grid in enumerate(self.book.pairs):
            first, second = (
                f"INDEX({self.column(t, self.tables[t].columns.get_loc(listing.group_column(j)))},{places[t]})"
                for t in grid.pair
            )
            down, across = grid.values.shape[:2]
            cells = xl_range_abs(FIRST_ROW, 2 + k, FIRST_ROW + down * across - 1, 2 + k)
            formulas.append(f"INDEX('{self.sheets[len(places) + j]}'!{cells},({first}-1)*{across}+{second})")
        return formulas

    def base(self, k: int) -> str:
        """Return the address of a peril's base rate."""
        return _on_base_sheet(FIRST_ROW + k, 1)

    def setting(self, name: str) -> str:
        """Return the address of a field of the premium rule."""
        return _on_base_sheet(self.settings_row + list(SETTINGS).index(name), 1)

    def rate(self, perils: list[str], prior: str, history: str) -> str:
        """Return a formula for the sum of the perils' rates, on the prior and the history if there are such."""
        cost, expenses = "+".join(perils[: self.book.cost_count]), perils[self.book.cost_count :]
        cost = f"({cost})*{history}" if history else cost
        if not self.book.prior_col:
            return "+".join([cost, *expenses])
        covered = "+".join(f"({peril}>0)*{_on_base_sheet(FIRST_ROW + k, 2)}" for k, peril in enumerate(perils))
        rate = "+".join([f"({cost})*{prior}/MAX({covered},1E-12)", *expenses])
        return f"IF(N({prior})>0,{rate},NA())"

    def history(self, inputs: dict[str, str]) -> str:
        """Return a formula for the multiplier of a quote's past. A new risk's cells are blank."""
        assert self.book.history
        multiplier, needs = "1", []
        for row, stage in enumerate(self.book.history.stages, FIRST_ROW):
            actual, expected = (inputs[name] for name in stage.inputs)
            kappa, balance = (f"'{HISTORY_SHEET}'!{xl_rowcol_to_cell(row, column, True, True)}" for column in (2, 3))
            multiplier = f"(({kappa}*{multiplier}+{balance}*N({actual}))/({kappa}+N({expected})))"
            are_given = f"AND(COUNT({actual},{expected})=2,MIN({actual},{expected})>=0)"
            needs.append(f"OR({are_given},LEN({actual}&{expected})=0)")
        return f"IF(AND({','.join(needs)}),{multiplier},NA())"

    def new_business(self, rate: str) -> str:
        return f"MAX({self.setting('scale')}*({rate}+{self.setting('fixed_expense')}),{self.setting('minimum')})"

    def limit(self, name: str, current: str) -> str:
        """Return a formula for a renewal's lowest price or its highest."""
        setting = self.setting(name)
        renewal = f'IF({current}*1>0,(1+{setting})*{current},"none")'
        return f'IF(ISNUMBER({setting})*LEN({current})>0,{renewal},"none")'

    def limited(self, offered: str, lowest: str, highest: str) -> str:
        """Return a formula for a price within its limits. MIN and MAX pass over a cell that holds text."""
        return f"MIN(MAX({offered},{lowest}),{highest})"


def _on_base_sheet(row: int, column: int) -> str:
    return f"'{BASE_SHEET}'!{xl_rowcol_to_cell(row, column, True, True)}"
