"""Finds a font for each character, so that no name prints as an empty box.

DejaVu Sans comes with matplotlib. The system's fonts are used only for what it lacks, so that most documents are the
same on every machine.
"""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

BUNDLED = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")


@dataclass(frozen=True)
class Fonts:
    """The fonts that one document needs."""

    files: list[Path]
    families: list[str]
    missing: list[str]  # the characters that none has


def fonts_for(text: str) -> Fonts:
    """Find the fonts that some text needs, starting with the bundled one."""
    # Spaces, joiners and the like draw nothing.
    wanted = {c for c in text if unicodedata.category(c) not in ("Cc", "Cf", "Zs", "Zl", "Zp")}
    wanted -= set(map(chr, range(0xFE00, 0xFE10)))
    bundled = FT2Font(str(BUNDLED))
    files, families, wanted = [BUNDLED], [bundled.family_name], _lacking(bundled, wanted)
    for path in _installed() if wanted else []:
        with suppress(RuntimeError, OSError):  # not a font that can be read
            font = FT2Font(str(path))
            if (left := _lacking(font, wanted)) != wanted:
                files.append(path)
                families.append(font.family_name)
                wanted = left
    return Fonts(files, families, sorted(wanted))


def _installed() -> list[Path]:
    """List the system's fonts, plain faces first."""
    return sorted(
        map(Path, font_manager.findSystemFonts()), key=lambda path: ("regular" not in path.name.lower(), path)
    )


def _lacking(font: FT2Font, characters: set[str]) -> set[str]:
    return {c for c in characters if not font.get_char_index(ord(c))}
