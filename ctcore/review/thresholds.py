"""House defaults, not regulation. A review fixes them when it opens, and prints them."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

PLAIN_NUMBERS = ("least_group", "stability_amber", "stability_red")  # the others are shares


class Thresholds(BaseModel, frozen=True, extra="forbid"):
    """The limits at which checks change colour."""

    control_amber: float = Field(0.005, gt=0, title="Control totals: amber at a gap of")
    control_red: float = Field(0.01, gt=0, title="Control totals: red at a gap of")
    excluded_amber: float = Field(0.01, gt=0, title="Lost to faults in the files: amber at")
    excluded_red: float = Field(0.05, gt=0, title="Lost to faults in the files: red at")
    ae_green: float = Field(0.05, gt=0, title="A/E: green within this of 1")
    ae_red: float = Field(0.10, gt=0, title="A/E: red beyond this from 1, if the interval excludes 1")
    false_discovery: float = Field(0.05, gt=0, lt=1, title="Segments: false-discovery rate")
    segment_error: float = Field(0.30, gt=0, title="Segments: green only if able to find an error of")
    spread: float = Field(0.10, gt=0, title="Networks' spread: flag segments above")
    dislocation: float = Field(0.10, gt=0, le=1, title="Impact: refer up when more than this share moves over 10%")
    group_gap: float = Field(0.05, gt=0, title="Groups: look into an A/E gap above")
    least_group: int = Field(10, ge=1, title="Groups: hide cells with fewer policies than")
    stability_amber: float = Field(0.10, gt=0, title="Stability index: amber at")
    stability_red: float = Field(0.25, gt=0, title="Stability index: red at")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if (
            self.control_amber > self.control_red
            or self.excluded_amber > self.excluded_red
            or self.ae_green > self.ae_red
            or self.stability_amber > self.stability_red
        ):
            raise ValueError("a red threshold cannot be tighter than its amber or green one")
        return self
