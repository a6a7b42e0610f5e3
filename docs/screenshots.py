"""Remakes the pictures in the docs from the synthetic demo. Needs the dev extra and Chromium."""

import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).parent
sys.path.append(str(DOCS.parent / "tests"))
from browsing import dashboard, visitor  # noqa: E402

with tempfile.TemporaryDirectory() as workspace, dashboard(workspace) as address, visitor(height=900) as user:
    user.open(address)
    user.page.get_by_role("button", name="Start the demo").click()
    user.press("Open the review")
    for title in ("Scorecard", "Credibility", "Drill-down"):
        user.go(title)
        user.page.wait_for_timeout(2000)
        user.page.screenshot(path=DOCS / "images" / f"{title.lower()}.png")
