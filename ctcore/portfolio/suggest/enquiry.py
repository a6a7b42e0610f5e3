"""What has been decided so far about one import's files."""

from collections.abc import Callable
from copy import copy

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.claims.claim_rows import ClaimRows
from ctcore.portfolio.build.claims.counting import CountedRows
from ctcore.portfolio.build.cover.exclusions import CoveredRows
from ctcore.portfolio.build.cover.exposure import Cover
from ctcore.portfolio.build.laying_out import LaidOutRows
from ctcore.portfolio.mapping import Mapping, Surprise
from ctcore.portfolio.money import NotCovered
from ctcore.portfolio.options.gap import Gap
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import ExtractFacts, Schema
from ctcore.portfolio.sources.files import SourceFiles
from ctcore.portfolio.summary import TimingSign, UnusedReason

_OF_THE_ROWS = "files", "written_cover", "claim_rows", "covered", "counted", "laid_out"


class Enquiry:
    """The state that the decisions share. Each reads what earlier ones settled, and settles more or asks."""

    # What the builder's stages gave, each once its decision has run. They are kept so that none is run twice.
    written_cover: Cover
    claim_rows: ClaimRows | None
    covered: CoveredRows
    counted: CountedRows
    laid_out: LaidOutRows

    def __init__(self, files: SourceFiles, asked: Mapping) -> None:
        self.files = files
        self.asked = asked  # what the user said
        self.mapping = asked  # and that, with the gaps filled so far
        self.not_covered: dict[str, NotCovered] = {}
        self.gaps: list[Gap] = []
        self.surprises: dict[str, Surprise] = {}  # by cause
        self.asides: list[Question] = []  # worth asking if there are other questions, but not worth stopping for
        self.reasons: dict[str, UnusedReason | None] = {}  # for each column with no role, why it could not be a factor
        self.timing: dict[str, TimingSign] = {}  # for each column that shows when it was known
        self.left_out: list[str] = []  # notes on suggested columns that proved unusable
        self.not_taken: list[str] = []  # notes on columns of money that were too doubtful to suggest
        self.notes: list[str] = []
        self.cover_notes: list[str] = []  # on who is covered for each peril

    @property
    def schema(self) -> Schema:
        return Schema.of(self.mapping, self.not_covered)

    @property
    def extract(self) -> ExtractFacts:
        return ExtractFacts.of(self.mapping, self.gaps)

    def settle(self, **settings: object) -> None:
        """Give some fields of the mapping their values."""
        self.mapping = self.mapping.with_(**settings)

    def suggest(self, role: str, value: str | list[str]) -> None:
        """Fill a role, and record that its value was only suggested."""
        recorded = {role: [value] if isinstance(value, str) else value} if value else {}
        self.settle(**{role: value}, suggested=self.mapping.suggested | recorded)

    def decide_on_sample(self, decision: Callable[["Enquiry"], None]) -> None:
        """Make a decision that needs no more than a sample. A partition takes over what it settled, or asked."""
        if not pooling.is_split():
            decision(self)
            return

        def outcome() -> tuple[dict[str, object], InputError | None]:
            error = None
            try:
                decision(self)
            except InputError as raised:
                error = copy(raised)
            return {name: value for name, value in vars(self).items() if name not in _OF_THE_ROWS}, error

        settled, error = pooling.from_sample("decision", outcome)
        vars(self).update(settled)
        if error:
            raise error

    def surprised(self, surprise: Surprise, cause: str, role: str | None = None) -> None:
        """Record a total that needs confirming. If it comes of a `role` that was only suggested, refuse that role."""
        if surprise in self.extract.confirmed:
            return
        if role and self.mapping.only_suggested(role):
            raise AmbiguityError(self.confirmation({cause: surprise}))
        self.surprises[cause] = surprise

    def confirmation(self, surprises: dict[str, Surprise]) -> Question:
        """Return one question for all the surprises, as one setting takes all their answers."""
        answer = ",".join(dict.fromkeys([*self.extract.confirmed, *surprises.values()]))
        return Question("confirm", f"{' '.join(surprises)} Or is it really so?", {answer: "It is really so: import it"})
