"""What a user can say about the file of a tariff or a model. Each field is an option of `ctcore adopt`."""

from typing import Literal

from pydantic import BaseModel, Field


class FileOptions(BaseModel, frozen=True, extra="forbid"):
    """The answers to questions about reading the file. A question's `setting` names its field."""

    columns: list[str] = Field([], description="The portfolio's column for each name that differs, as NAME=COLUMN.")
    encoding: str | None = Field(None, description="Of a text file that is not UTF-8, such as cp1252.")
    decimal: Literal["point", "comma"] | None = Field(None, description="Where the file leaves it in doubt.")

    base: list[str] = Field([], description="A tariff's base rate, as RATE, or as COVER=RATE for each cover.")
    ignore: list[str] = Field([], description="A sheet, table or column heading that is no part of the tariff.")
    covers: list[str] = Field([], description="The cover that a heading stands for, as HEADING=COVER or HEADING=all.")
    edges: list[str] = Field(
        [], description="The range for a value that two share, or that lies between them: COLUMN=lower, upper or none."
    )
    figures: list[str] = Field(
        [], description="What a table's figures are: TABLE=relativity, loading, discount, percent, points or log."
    )

    features: list[str] = Field([], description="The names of a model's features, in order, if its file has none.")
    codes: list[str] = Field(
        [], description="How levels were numbered for a model: FEATURE=sorted, FEATURE=sorted-from-1 or FEATURE=A|B|C."
    )
    exposure_feature: list[str] = Field(
        [], description="A model's feature that is the exposure, with its value for one unit, as FEATURE=1."
    )
    offset: Literal["yes", "no"] | None = Field(
        None, description="Whether an XGBoost model was trained with log exposure as its base_margin."
    )
    trees: Literal["best", "all"] | None = Field(
        None, description="Whether an XGBoost model that stopped early prices with its best round or all its trees."
    )
