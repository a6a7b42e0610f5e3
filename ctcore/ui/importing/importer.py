"""From uploaded files to a stored portfolio: the mapping, the questions that it raises, and its totals."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.importing import ImportedPortfolio, import_tables
from ctcore.portfolio.mapping import Mapping, OfferOptions
from ctcore.portfolio.partitions.importing import FileTable, LargeBook, PartitionedPortfolio, open_table
from ctcore.portfolio.sources.files import open_files
from ctcore.portfolio.sources.raw_table import RawTable, RawTables
from ctcore.portfolio.sources.reading import read_table
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.suggest.asking.rounds import in_one_round
from ctcore.portfolio.suggest.suggesting import suggest_roles
from ctcore.portfolio.suggest.timing.signs import WORDS
from ctcore.review.topics.data import presenting as data
from ctcore.review.topics.data.judging import on_import
from ctcore.ui import session, show
from ctcore.ui.forms import Form
from ctcore.ui.importing import uploads
from ctcore.ui.importing.derived_form import FACTORS, derived_form
from ctcore.ui.importing.mapping_form import extract_form, mapping_form
from ctcore.ui.remembering import remembered
from ctcore.wording import listed
from ctcore.workflows.data import portfolios
from ctcore.workflows.governance import amending, versions
from ctcore.workspace.log import file_digest
from ctcore.workspace.records import Model, Monitoring, Opening, Portfolio
from ctcore.workspace.store import Workspace

MOST_ROWS_AT_ONCE = 200_000  # a larger file's totals wait to be asked for
SHEETS = "sheet", "claims_sheet"
HOW_TO_READ = *SHEETS, "encoding"
NOT_BEHIND_TOTALS = {*FACTORS, "audit_only", "suggested", "confirm", "derived", "known_at_inception"}
_MADE_FROM_A_PORTFOLIO = {Portfolio: "re-ratings", Model: "models", Opening: "reviews", Monitoring: "monitoring"}
Built = ImportedPortfolio | PartitionedPortfolio
Suggestion = tuple[Mapping, list[str]]  # with notes on the roles that it did not take


@dataclass
class ImportDraft:
    """An import that is under way."""

    files: list[UploadedFile]
    name: str
    reading: dict[str, Any] = field(default_factory=dict)  # the answers that say how to read the files
    given: Mapping | None = None  # what the form starts from, before its gaps are filled
    chosen: Mapping | None = None  # what the form now says
    mapped_like: str = ""  # the portfolio whose mapping it started from
    answers: list[str] = field(default_factory=list)
    before_answers: Mapping | None = None
    confirmed: list[str] = field(default_factory=list)  # the answers that say that surprising totals are so
    confirmed_for: dict[str, Any] | None = None  # the mapping behind those totals
    stored_as: str = ""  # the portfolio's id, once it is imported
    form: UUID = field(default_factory=uuid4)  # changed to draw the form anew
    cache: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # by name: what it was made from, and the result

    @property
    def key(self) -> str:
        return f"{' '.join(file.file_id for file in self.files)} {self.form}"

    def start_from(self, mapping: Mapping | None) -> None:
        self.given, self.chosen, self.form = mapping, None, uuid4()

    def answer(self, question: Question, answer: str | list[str]) -> None:
        if not self.answers:
            self.before_answers = self.chosen
        if question.setting not in SHEETS:  # a sheet has a box of its own
            words = question.choices[answer] if isinstance(answer, str) else listed(answer or ["None"], 100)
            self.answers.append(f"{question.wording} {words}")
        if question.setting == "confirm":
            self.confirmed, self.confirmed_for = [*self.confirmed, self.answers[-1]], None
        if question.setting in HOW_TO_READ:
            self.reading[question.setting] = answer
        else:
            self.start_from((self.chosen or self.given or Mapping()).with_(**question.settings(answer)))

    def doubt_again(self, chosen: Mapping) -> bool:
        """Withdraw the confirmation of totals that a change of mapping has moved, and return whether there was one."""
        behind_totals = chosen.model_dump(exclude=NOT_BEHIND_TOTALS)
        self.confirmed_for = self.confirmed_for or behind_totals
        if not self.confirmed or behind_totals == self.confirmed_for:
            return False
        self.answers, self.confirmed = [answer for answer in self.answers if answer not in self.confirmed], []
        self.start_from(chosen.with_(confirm=["blank-amounts"] if "blank-amounts" in (chosen.confirm or []) else None))
        return True

    def take_up(self, chosen: Mapping, settled: Mapping) -> bool:
        """Put on the form what the rows showed of the suggested factors, and return whether that changed it.

        Whatever the user then changes is their own choice.
        """
        flags = settled.cover_flags
        lists = {role: [name for name in getattr(settled, role) or [] if name not in flags] for role in FACTORS}
        if all({*names} == {*getattr(chosen, role)} - {*flags} for role, names in lists.items()):
            return False
        for role, names in lists.items():
            names += [name for name in getattr(chosen, role) if name in flags]
        self.start_from(chosen.with_(**lists, suggested=chosen.suggested | {"factors": []}))
        return True

    def start_again(self, mapping: Mapping | None) -> None:
        self.reading.pop("encoding", None)
        self.answers, self.confirmed, self.mapped_like = [], [], ""
        self.start_from(mapping)


def importer(workspace: Workspace) -> bool:
    """Draw the import form, and return whether an import is under way."""
    state = st.session_state
    if state.get("editing"):
        st.button("Leave it as it is", on_click=state.update, kwargs={"editing": False})
        draft = state["editing"]
    elif not (draft := _uploaded()):
        return False
    with session.attempt():
        try:
            _import(workspace, draft)
        except AmbiguityError as doubt:
            uploads.ask(doubt, draft.key, draft.answer)
    if draft.answers:
        show.note("\n".join(["You have answered:", *draft.answers]))
        st.button("Change my answers", on_click=draft.start_again, args=(draft.before_answers,))
    return True


def edit_button(portfolio: Portfolio) -> None:
    """Offer to edit the latest import's mapping. The files are not stored, so no earlier one's are at hand."""
    if not session.may("preparer"):
        return
    imported, draft = st.session_state.get("imported", (None, None))
    if imported != portfolio.id:
        st.button("Edit the mapping", disabled=True, help="Upload its files again, and its mapping is filled in.")
    elif st.button("Edit the mapping"):
        copy = replace(draft, name=portfolio.name, reading=dict(draft.reading), answers=[], cache={})
        copy.start_from(draft.chosen)
        st.session_state["editing"] = copy
        st.rerun()


def _uploaded() -> ImportDraft | None:
    state = st.session_state
    round_ = state.setdefault("imports", 0)
    left, right = st.columns(2)
    policies = left.file_uploader("Policies", uploads.KINDS, key=f"policies {round_}")
    claims = right.file_uploader("Claims, if they are in a file of their own", uploads.KINDS, key=f"claims {round_}")
    if not policies:
        state.pop("draft", None)
        return None
    files = [policies, claims] if claims else [policies]
    if "draft" not in state or state["draft"].files != files:
        state.pop("imported", None)
        state["draft"] = ImportDraft(files, portfolios.name_of(policies.name))
    draft: ImportDraft = state["draft"]
    return draft


def _import(workspace: Workspace, draft: ImportDraft) -> None:
    files = [_read(workspace, draft, upload, setting) for upload, setting in zip(draft.files, SHEETS, strict=False)]
    book, tables = _book(workspace, draft, files[0][0], files[1][0] if len(files) > 1 else None)
    sources = {table.name: digest for table, (_, digest) in zip(filter(None, tables), files, strict=True)}
    draft.name = st.text_input("Name", draft.name, max_chars=amending.LONGEST_NAME, key=f"name {draft.key}").strip()
    reading = dict.fromkeys(HOW_TO_READ) | draft.reading
    draft.chosen = extract_form(_mapping(workspace, book, tables, draft), draft.key).with_(**reading)
    if draft.doubt_again(draft.chosen):
        st.rerun()

    st.subheader("What will be imported", anchor="totals")
    is_large = isinstance(book, LargeBook) or len(tables[0].frame) > MOST_ROWS_AT_ONCE
    is_built = "built" in draft.cache and draft.cache["built"][0] == draft.chosen
    if is_large and not is_built and not st.button("Work out the totals", type="primary"):
        return
    build = partial(_portfolio_or_questions, book, draft.chosen)
    built = remembered("built", draft.chosen, build, "Working out the totals", draft.cache)
    if isinstance(built, AmbiguityError):
        raise built
    if draft.take_up(draft.chosen, built.summary.mapping):
        st.rerun()
    _show_totals(built)
    _offer_to_import(workspace, draft, built, sources)


def _show_totals(built: Built) -> None:
    totals = data.reconciliation(built.summary)
    show.blocks(totals.blocks[:1], "totals")
    signs = {each.column: each.timing for each in built.summary.profile if each.role == "unused" and each.timing}
    for note in [*built.left_out, *(f"{name} is not a factor: it {WORDS[sign]}." for name, sign in signs.items())]:
        show.note(note)
    if not built.summary.holdout_rows:
        st.text("Its holdout is empty. It can be monitored and priced, but to train a model, choose another holdout.")
    show.verdicts(on_import(built.summary))
    with st.expander("The reconciliation, and what became of each column"):
        show.section(replace(totals, blocks=totals.blocks[1:]), heading=False)


def _offer_to_import(workspace: Workspace, draft: ImportDraft, built: Built, sources: dict[str, str]) -> None:
    replaced = _to_replace(workspace, sources, draft)
    at_stake = [replaced, *amending.made_from(workspace, replaced)] if replaced else []

    def store() -> None:
        record = portfolios.store(workspace, built, sources, draft.name or portfolios.name_of(next(iter(sources))))
        if replaced and replaced.id != record.id:
            amending.withdraw(workspace, replaced, f"Replaced by {record.name} ({record.id[:6]})")
        draft.cache.clear()
        draft.stored_as = record.id

    def show_it() -> None:
        st.session_state.update(imported=(draft.stored_as, draft), editing=False)
        st.session_state.update(dict.fromkeys(["just imported", "train on"], draft.stored_as))
        st.session_state["imports"] += 1
        st.rerun()

    form = Form(workspace, "import", versions.anything_on({record.id for record in at_stake}))
    if form.pressed("Import", type="primary"):
        with st.spinner("Importing"):
            form.do(store, then=show_it)


def _portfolio_or_questions(book: RawTables | LargeBook, mapping: Mapping) -> Built | AmbiguityError:
    """Return the questions as a result, so that they stay on the page while each is answered."""
    try:
        return in_one_round(book.attempt, mapping) if isinstance(book, LargeBook) else import_tables(book, mapping)
    except AmbiguityError as doubt:
        return doubt.with_traceback(None)


def _scratch(workspace: Workspace, draft: ImportDraft) -> Path:
    """Return the folder for a large book's rows. It is removed when the draft's cache is cleared or dropped."""
    if "scratch" not in draft.cache:
        stack = ExitStack()
        draft.cache["scratch"] = stack, stack.enter_context(workspace.scratch())
    folder: Path = draft.cache["scratch"][1]
    return folder


def _book(
    workspace: Workspace, draft: ImportDraft, policies: FileTable, claims: FileTable | None
) -> tuple[RawTables | LargeBook, RawTables]:
    """Return the book, and the rows from which the form is filled in: all of a small one's, or else a sample."""
    if isinstance(policies, RawTable):
        assert claims is None or isinstance(claims, RawTable)
        return (policies, claims), (policies, claims)

    def sampled() -> tuple[LargeBook, RawTables]:
        book = LargeBook(policies, claims, _scratch(workspace, draft))
        return book, book.sample(draft.given or Mapping())

    return remembered("book", dict(draft.reading), sampled, "Drawing a sample of the policies", draft.cache)


def _read(workspace: Workspace, draft: ImportDraft, upload: UploadedFile, setting: str) -> tuple[FileTable, str]:
    """Open one upload, offer any choice of its sheets, and return its table and its hash."""
    how = draft.reading.get(setting), setting, draft.reading.get("encoding")

    def read() -> tuple[FileTable, str]:
        with uploads.on_disk(workspace, upload) as path:
            # A small book's claims are held with it, however many they are.
            is_held = setting != SHEETS[0] and isinstance(draft.cache[SHEETS[0]][1][0], RawTable)
            opened = read_table(path, *how) if is_held else open_table(path, *how, _scratch(workspace, draft))
            return opened, file_digest(path)

    opened, digest = remembered(setting, how, read, "Reading the file", draft.cache)
    table = opened if isinstance(opened, RawTable) else opened.outline
    if len(table.sheets) > 1:
        box = f"{setting} {draft.key} {table.sheet}"

        def changed() -> None:
            draft.reading[setting] = st.session_state[box]
            draft.start_again(None)

        label = f"Sheet of {show.literal(table.name)}"
        st.selectbox(label, table.sheets, table.sheets.index(str(table.sheet)), key=box, on_change=changed)
    return opened, digest


def _mapping(workspace: Workspace, book: RawTables | LargeBook, tables: RawTables, draft: ImportDraft) -> Mapping:
    """Draw the form of what each column is, and return what it now says."""
    columns = list(tables[0].frame.columns)
    if draft.given is None:
        earlier = portfolios.remembered_mapping(workspace, columns, has_claims_file=bool(tables[1]))
        draft.given, draft.mapped_like = Mapping(), ""
        if earlier:
            draft.given, draft.mapped_like = earlier.summary.mapping.for_next_file(), earlier.name
        if draft.given.holdout in ("column", "time"):  # which may be empty in an extract that is only for monitoring
            draft.given = draft.given.with_(confirm=["no-holdout"])
    st.subheader("Confirm what each column is", anchor=False)
    if draft.mapped_like:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(f"These columns match {draft.mapped_like}, so its mapping is filled in.")
            st.button("Map the columns afresh", on_click=draft.start_again, args=(Mapping(),))
    with st.expander("The first rows of each file"):
        for table in filter(None, tables):
            st.dataframe(table.frame.head(10).astype("str"), hide_index=True, placeholder="")

    try:
        suggest = partial(_suggestion_or_questions, book, tables, draft.given)
        suggestion = remembered("suggested", draft.form, suggest, "Looking at the columns", draft.cache)
    except InputError:
        if draft.given.holds_offers or draft.given.offer == "":
            st.button("Map the columns afresh", on_click=draft.start_again, args=(Mapping(),), key="afresh")
        raise
    if not tables[1]:
        _kind_of_rows(draft, suggestion)
    if isinstance(suggestion, AmbiguityError):
        raise suggestion
    mapping, doubts = suggestion
    for doubt in doubts:
        show.note(doubt)
    policies = TypedTable(tables[0], mapping.decimal, mapping.date_order)
    if mapping.year_columns == "rows":
        policies = open_files(tables, mapping.with_(derived=[]), {}, []).policies
        columns = list(dict.fromkeys([*policies.frame.columns, *filter(None, [mapping.policy])]))
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(f"The file has a column for each year, so each row is read as {len(policies.table.years)} rows.")
            st.button("Keep the columns as they are", on_click=draft.start_again, args=(Mapping(year_columns="keep"),))
    columns += [
        name for name in (*mapping.cover_flags, *(each.name for each in mapping.derived)) if name not in columns
    ]
    claim_columns = list(tables[1].frame.columns) if tables[1] else None
    st.markdown("[Skip to what will be imported](#totals)")
    chosen = mapping_form(mapping, columns, claim_columns, draft.key, lambda given: _suggestion(tables, given)[0])
    derived_form(chosen, policies, draft.key, draft.start_from)
    return chosen


def _suggestion(tables: RawTables, given: Mapping) -> Suggestion:
    enquiry = suggest_roles(open_files(tables, given, given.cover_flags, []), given)
    return enquiry.mapping, enquiry.not_taken


def _suggestion_or_questions(
    book: RawTables | LargeBook, tables: RawTables, given: Mapping
) -> Suggestion | AmbiguityError:
    """Fill a mapping's gaps from some rows. If they raise a question, go through the whole book to find every one."""
    try:
        return _suggestion(tables, given)
    except AmbiguityError:
        built = _portfolio_or_questions(book, given)
    # A large book may settle what its sample could not.
    return built if isinstance(built, AmbiguityError) else (built.summary.mapping, [])


def _kind_of_rows(draft: ImportDraft, suggestion: Suggestion | AmbiguityError) -> None:
    """Offer to read a file of policies as offers, or the reverse."""
    if isinstance(suggestion, AmbiguityError):
        are_offers = any(question.setting in OfferOptions.model_fields for question in suggestion.questions)
    else:
        are_offers = suggestion[0].holds_offers
    if are_offers or (draft.given and draft.given.holds_offers):
        st.button(
            "Read the rows as policies with claims instead",
            on_click=draft.start_again,
            args=(Mapping(offer=""),),
        )
    else:
        label = "Read the rows as renewal offers or new quotes instead"
        st.button(label, on_click=draft.start_again, args=(Mapping(holds_offers=True),))


def _to_replace(workspace: Workspace, sources: dict[str, str], draft: ImportDraft) -> Portfolio | None:
    """Return an earlier import of the same file or under the same name, if the user wants it withdrawn."""
    digest = next(iter(sources.values()))
    alike = [p for p in workspace.records(Portfolio) if p.name == draft.name or digest in p.sources.values()]
    if not alike or amending.why_fixed(workspace, earlier := alike[-1]):
        return None
    made = {type(record) for record in amending.made_from(workspace, earlier)}
    in_use = [words for kind, words in _MADE_FROM_A_PORTFOLIO.items() if kind in made]
    label = f"Withdraw the earlier {show.literal(earlier.name)}{f', with its {listed(in_use, 4)}' if in_use else ''}"
    same_table = digest in earlier.sources.values() and earlier.summary.mapping.sheet == draft.reading.get("sheet")
    is_correction = same_table and earlier.name == draft.name and not made
    return earlier if st.checkbox(label, is_correction, key=f"replace {earlier.id} {is_correction}") else None
