"""Remakes the pictures in the docs, by following the walk-through. Needs the dev extra and Chromium."""

import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).parent
sys.path.append(str(DOCS.parent / "tests/support"))
from browsing import dashboard, visitor  # noqa: E402


def picture(user, name, height=900):
    user.page.set_viewport_size({"width": 1366, "height": height})
    user.page.mouse.move(0, 0)
    user.page.wait_for_timeout(2000)
    user.page.screenshot(path=DOCS / "images" / f"{name}.png")


with tempfile.TemporaryDirectory() as workspace, dashboard(workspace) as address, visitor() as user:
    user.open(address)
    user.page.get_by_role("button", name="Start the demo").click()
    user.press("Open the review")
    for title, height in (("Scorecard", 900), ("Rate adequacy", 1140), ("Credibility", 900)):
        user.go(title)
        picture(user, title.lower().replace(" ", "-"), height)

    user.go("Rates")
    user.choose("Factor", "vehicle_age")
    user.page.get_by_text("Go part of the way", exact=True).click()
    user.settle()
    user.apply("Phase it in over two years")
    user.choose("Factor", "driver_age")
    user.page.get_by_text("Group", exact=True).first.click()
    user.settle()
    user.type("From", "70", "spinbutton")
    user.apply("Today's rates step up at 70")
    user.press("Tables only", "tab")
    user.apply("The engine loads tables")
    user.press("Target and limits", "tab")
    boxes = {"Or overall change (%)": "10", "Largest rise (%)": "25", "Limit falls in the tables (%)": "10"}
    for label, percent in boxes.items():
        user.type(label, percent, "spinbutton")
    user.apply("As in the plan")
    user.press("Use it")
    user.choose("Factor", "vehicle_age")
    user.open(user.page.url)
    picture(user, "rates", 960)
