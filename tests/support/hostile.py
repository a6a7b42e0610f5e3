"""A review whose column names, levels and comments are markup, formulas and SQL."""

from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import motor_book
from ctcore.recipes import Recipe
from ctcore.review.paper import Challenge, Pin, View
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.governance import writing
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

HOSTILE = [
    "<img src=/leak><b>x</b>",
    "![a](/leak) [b](/leak) `c`",
    "=1+HYPERLINK(A1)",
    "#panic(1) $\\frac{$ {{7*7}}",
    "x\"'; DROP TABLE records; --",
]
CONTROL = "Esc\x1b[0m"


def hostile_workspace(folder):
    book = motor_book(3000, 2021, 2022)[["exposure", "claims", "make", "use", "driver_age", "sex", "incumbent_rate"]]
    book["make"] = [[*HOSTILE, CONTROL][code % 6] for code in book["make"].cat.codes]
    book = book.rename(columns={"make": HOSTILE[1], "use": HOSTILE[4], "driver_age": HOSTILE[0]}).assign(
        **{HOSTILE[3]: book["use"]}
    )
    book.to_csv(folder / "book.csv", index=False)
    workspace = Workspace(folder / "workspace", Actor(name=HOSTILE[0]))
    portfolio = portfolios.import_files(
        workspace, folder / "book.csv", None, Mapping(incumbent="incumbent_rate"), HOSTILE[1]
    )
    opened = tasks.ReviewTask(portfolio=portfolio.id, recipe=Recipe(members=2, in_context=True, ship="tested")).run(
        workspace, lambda *_: None
    )
    writing.write(workspace, opened, "purpose", " ".join(HOSTILE) + "\x07", "")
    writing.add(workspace, opened, Pin(view=View(filters=[(0, [0, 1, 2])], across=1), comment=HOSTILE[2]))
    for text in HOSTILE:
        writing.add(workspace, opened, Challenge(text=text))
    return workspace, reviews.load(workspace, opened)
