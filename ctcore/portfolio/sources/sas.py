"""SAS data sets and transport files."""

import mmap
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat

from ctcore.errors import InputError

# SAS keeps seconds or days since 1960, and only a column's format says which.
_SECONDS = r"DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]|NLDATM|(E|B|IS)8601(D[NTXZ]|LX)|[A-Z]{3}DFDT"
_DAYS = (
    r"DATE|NLDATE|DDMMYY|MMDDYY|YYMM|MMYY|MONYY|YYMON|YYQ|YYWEEK|WEEK[DUVW]|WORDDAT|JUL(IAN|DAY)|(E|B|IS)8601DA|"
    r"[A-Z]{3}DF(D[DEN]|M[NY]|W[DK]X)|(MON|DOW)NAME|(YEAR|QTR|MONTH|DAY)\d*\.?$"
)
_LINE = 80  # bytes: a transport file is padded with spaces to a whole number of lines


def read_sas(path: Path, encoding: str | None, notes: list[str]) -> pa.Table:
    transport = path.suffix.lower() == ".xpt"
    read = pyreadstat.read_xport if transport else pyreadstat.read_sas7bdat
    try:
        frame, about = read(str(path), disable_datetime_conversion=True)
    except UnicodeDecodeError:
        # A transport file does not record its encoding, and SAS writes Western European unless told otherwise.
        frame, about = read(str(path), disable_datetime_conversion=True, encoding=encoding or "cp1252")
        notes.append(f"{path.name}: its text was read as {encoding or 'Western European (cp1252), as SAS writes it'}.")
    if transport and _cut_short(path, len(frame), sum(about.variable_storage_width.values())):
        raise InputError(f"{path.name} is cut short after row {len(frame):,}. Copy or export it again.")
    for name, layout in about.original_variable_types.items():
        unit = 1 if re.match(_SECONDS, layout or "", re.I) else 86_400 if re.match(_DAYS, layout or "", re.I) else None
        if unit and frame[name].dtype.kind == "f":
            seconds = (frame[name] * unit).round().where(lambda values: values.abs() < 1e12)
            frame[name] = pd.Series(np.datetime64("1960-01-01", "s") + seconds.to_numpy().astype("timedelta64[s]"))
    return pa.Table.from_pandas(frame, preserve_index=False)


def _cut_short(path: Path, rows: int, width: int) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        header = content.find(b"HEADER RECORD*******OBS")
        # Only version 8 says how many rows there are.
        stated = re.match(rb"HEADER RECORD\*{7}OBSV8 +HEADER RECORD!{7} *(\d{1,15})", content[header : header + _LINE])
        end = header + _LINE + rows * width
        part_of_a_row = content[end : end + width].strip(b" \0")
        return bool(len(content) % _LINE or part_of_a_row or (stated and int(stated[1]) > rows))
