"""An import's files, opened as typed tables."""

from dataclasses import dataclass

from ctcore.portfolio.mapping import ReadingOptions
from ctcore.portfolio.sources.derived import with_cover_flags, with_derived
from ctcore.portfolio.sources.raw_table import RawTables
from ctcore.portfolio.sources.totals_row import without_totals_row
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.sources.wide.stacking import stacked
from ctcore.portfolio.sources.wide.year_columns import YearColumns
from ctcore.portfolio.spelling import NO_POLICY_NUMBER, is_text


@dataclass(frozen=True)
class SourceFiles:
    """The policy file, and the claims file if there is one."""

    policies: TypedTable
    claims: TypedTable | None = None


def open_files(
    tables: RawTables, options: ReadingOptions, cover_flags: dict[str, str], notes: list[str]
) -> SourceFiles:
    """Return the tables as typed columns, with any derived factors, and without a last row of totals."""
    policies = TypedTable(tables[0], options.decimal, options.date_order).with_day_origin(options.day_origin or "sas")
    claims = TypedTable(tables[1], options.decimal, options.date_order) if tables[1] else None
    if claims:
        claims = claims.with_day_origin(options.claims_day_origin or "sas")
    if claims and not claims.date_order:
        claims.date_order = claims.file_date_order or policies.file_date_order
    notes += [note for table in tables if table for note in table.notes]
    policies = without_totals_row(policies, notes)
    if options.year_columns == "rows" and (layout := YearColumns.among(policies.frame.columns, one_will_do=True)):
        policies = stacked(policies, layout, notes)
    policies = with_derived(with_cover_flags(policies, cover_flags), options.derived)
    return SourceFiles(policies, claims and without_totals_row(claims, notes))


def without_stand_in_numbers(policies: TypedTable, policy: str) -> TypedTable:
    """Return the table with a blank for each policy number such as "unknown", which joins no rows together."""
    if not is_text(numbers := policies.column(policy)):
        return policies
    stand_ins = numbers.cat.categories[numbers.cat.categories.str.lower().isin(NO_POLICY_NUMBER)]
    return policies.with_column(policy, numbers.cat.remove_categories(stand_ins)) if len(stand_ins) else policies
