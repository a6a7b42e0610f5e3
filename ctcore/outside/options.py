"""What a user can say about the file of a tariff or a model. Each field is an option of `ctcore adopt`."""

from typing import Literal

from pydantic import BaseModel, Field


class FileOptions(BaseModel, frozen=True, extra="forbid"):
    """The answers to questions about reading the file. A question's `setting` names its field."""

    columns: list[str] = Field([], description="The portfolio's column for each name that differs, as NAME=COLUMN.")
    encoding: str | None = Field(None, description="Of a text file that is not UTF-8, such as cp1252.")
    decimal: Literal["point", "comma"] | None = Field(None, description="Where the file leaves it in doubt.")
