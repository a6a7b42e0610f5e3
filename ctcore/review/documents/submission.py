"""Everything that is put before the committee."""

from dataclasses import dataclass, field

from ctcore.recipes import Method, Training
from ctcore.review.paper import Action, Signature
from ctcore.review.results import Results
from ctcore.review.sections import Block, Verdict
from ctcore.review.topics.drill_down.presenting import PinnedView


@dataclass(frozen=True)
class Submission:
    """All that the two documents of one version are written from."""

    name: str
    book: str
    version: int
    status: str
    preparers: list[str]
    results: Results
    fitted: Results | None  # for a proposal, those of the model under it, if the workspace holds its review
    verdicts: list[Verdict]
    pinned: list[PinnedView]
    made: Method
    architecture: str  # of the fitted model; empty if the predictions were supplied
    training: Training
    change_kinds: list[str]  # of a proposal's changes, in order
    change: str  # since the last approval
    differences: list[Block]  # from the model that was then approved
    signatures: list[Signature]
    hashes: dict[str, str]
    versions: dict[str, str]
    thresholds: dict[str, float]  # those behind the verdicts
    done: set[str]  # the keys of completed actions
    earlier_actions: list[Action]  # still open, from earlier versions
    audit_head: str = ""  # the hash of the audit log's last entry, if that is known
    notices: list[str] = field(default_factory=list)  # for the start of both documents

    @property
    def signature(self) -> Signature | None:
        """Return the signature on this version, if it has one."""
        return next((s for s in self.signatures if s.version == self.version), None)

    @property
    def covered(self) -> str:
        """Say what the signature covers, for both documents."""
        if not self.signature:
            return "One signature will cover both the committee paper and the model documentation."
        return (
            "The signature covers both the committee paper and the model documentation. Both come from the edition "
            f"that was stored at signing, whose pack hash starts {self.signature.pack_hash[:16]}."
        )
