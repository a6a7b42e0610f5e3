"""The kinds of source that can be read a batch at a time: delimited text, Parquet and databases."""

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SAS_FILES = (".sas7bdat", ".xpt")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", ".parquet", *SAS_FILES, *WORKBOOKS)
