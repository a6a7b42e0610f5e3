"""Messages name command-line options so that pages and documents can leave them out."""

import ast
import re

import pandas as pd
import pytest
from helpers import ROOT, ctcore

from ctcore.errors import Question, without_options
from ctcore.review.topics.data.presenting import reconciliation
from ctcore.workspace.records import Portfolio

OPTION = re.compile(r"(?<![\w-])--[a-zX]")


def messages_in(node):
    """Yield each string but the docstrings, with X for whatever is filled in."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from messages_in(child)


def test_no_message_needs_its_options_to_be_read():
    at_the_terminal = {*ROOT.glob("ctcore/cli/*.py"), ROOT / "ctcore/ui/server.py", ROOT / "ctcore/errors.py"}
    sources = (path.read_text(encoding="utf-8") for path in {*ROOT.glob("ctcore/**/*.py")} - at_the_terminal)
    messages = [text for source in sources if "--" in source for text in messages_in(ast.parse(source))]
    assert len(list(filter(OPTION.search, messages))) > 50
    assert [text for text in messages if OPTION.search(without_options(text))] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Name it (--amount 'Paid (gross'), or the dates (--start and --end).", "Name it, or the dates."),
        ("Say so (--amount Paid(net)). It has 3 rows (of 4).", "Say so. It has 3 rows (of 4)."),
        ("Name it (--ignore \"Bob's\"). It's unread.", "Name it. It's unread."),
        (Question("premium_is", "For a year?", {"annual": "", "written": ""}).with_options, "For a year? Say which."),
    ],
)
def test_only_the_options_are_left_out(message, shown):
    assert without_options(message) == shown


def test_a_note_keeps_its_option_at_the_terminal_alone(workspace, tmp_path):
    rows = pd.DataFrame({"exposure": 1.0, "area": ["a", "b"] * 100, "claims": [1, 0, 0, 0, 0] * 40})
    rows.assign(claim_amount=750.0 * rows["claims"]).to_csv(tmp_path / "book.csv", index=False)
    assert "(--currency)" in ctcore("import", tmp_path / "book.csv", "--workspace", workspace.folder).output
    printed = str(reconciliation(workspace.get(Portfolio, "book").summary))
    assert "money has no sign" in printed and "--" not in printed
