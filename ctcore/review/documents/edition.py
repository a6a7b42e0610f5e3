"""All that one version of a review says. A signed version's edition is stored, and shown as stored for ever."""

import gzip
import json
from dataclasses import asdict, dataclass
from typing import Literal

from pydantic import TypeAdapter

from ctcore.review.sections import Section, Verdict

DocumentKind = Literal["pack", "documentation"]
TITLES: dict[DocumentKind, str] = {"pack": "Committee paper", "documentation": "Model documentation"}
Format = Literal["pdf", "html", "docx", "xlsx"]
FORMAT_NAMES: dict[Format, str] = {"pdf": "PDF", "html": "HTML", "docx": "Word", "xlsx": "Excel"}


@dataclass(frozen=True)
class Document:
    """One document of an edition, ready to render."""

    title: str
    subtitle: str
    status: str
    draft: bool
    at: str  # ISO time
    front: list[Section]  # comes before the contents
    sections: list[Section]
    contents: bool = True


@dataclass(frozen=True)
class Outline:
    """A document's plan, as the ids of its sections."""

    title: str
    front: list[str]
    sections: list[str]
    contents: bool = True  # it has a table of contents


@dataclass(frozen=True)
class Edition:
    """All the verdicts and sections of one version of a review, and the documents that are made of them."""

    name: str
    status: str
    draft: bool
    at: str
    verdicts: list[Verdict]
    thresholds: dict[str, float]
    sections: dict[str, Section]
    outlines: dict[str, Outline]  # by kind of document

    def document(self, kind: DocumentKind) -> Document:
        """Put one document together, without the sections that have nothing to say."""
        outline = self.outlines[kind]
        front, body = (
            [self.sections[name].for_documents() for name in names] for names in (outline.front, outline.sections)
        )
        filled = [section for section in body if section.blocks or section.verdicts]
        return Document(outline.title, self.name, self.status, self.draft, self.at, front, filled, outline.contents)

    def to_bytes(self) -> bytes:
        return gzip.compress(json.dumps(asdict(self), default=lambda number: number.item()).encode(), mtime=0)

    @staticmethod
    def from_bytes(content: bytes) -> "Edition":
        return TypeAdapter(Edition).validate_python(json.loads(gzip.decompress(content)))
