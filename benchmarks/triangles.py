"""Published triangles, written as claims and reviewed, beside the chainladder package, which this needs."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import chainladder
import numpy as np
import pandas as pd
from reporting import row

CLAIMS, POLICIES = 20, 400  # in each year


def write(totals, years, folder):
    """Each year's cost is shared among equal claims, which move every 31 December."""
    policies, movements = [], []
    for year, known in zip(years, totals, strict=True):
        policies += [(f"{year}-{n}", f"{year}-01-01", f"{year + 1}-01-01", "abc"[n % 3]) for n in range(POLICIES)]
        for n in range(CLAIMS):
            lost = pd.Timestamp(year, 1, 9) + pd.Timedelta(days=18 * n)
            moved = np.diff(known[~np.isnan(known)], prepend=0) / CLAIMS
            movements += [
                (f"C{year}-{n}", f"{year}-{n}", lost, f"{year + age}-12-31", m) for age, m in enumerate(moved)
            ]
    pd.DataFrame(policies, columns=["policy_id", "start_date", "end_date", "area"]).to_csv(
        folder / "p.csv", index=False
    )
    columns = ["claim_id", "policy_id", "loss_date", "booked_date", "incurred_movement"]
    pd.DataFrame(movements, columns=columns).to_csv(folder / "c.csv", index=False)


if __name__ == "__main__":
    row("Triangle", "chainladder", "ctcore's chain ladder")
    for name in ("raa", "genins", "ukmotor"):
        triangle = chainladder.load_sample(name)
        with tempfile.TemporaryDirectory() as scratch:
            write(triangle.values[0, 0], triangle.origin.year, folder := Path(scratch))
            command = [
                sys.executable,
                "-m",
                "ctcore",
                "review",
                "p.csv",
                "--claims-file",
                "c.csv",
                "--response",
                "cost",
            ]
            options = ["--claim-rows", "movements", "--out", "p.xlsx", "--json", "--workspace", "w"]
            printed = subprocess.run(command + options, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
        theirs = chainladder.Chainladder().fit(triangle).ibnr_.sum()
        row(name, f"{theirs:,.0f}", f"{json.loads(printed)['money']['chain_ladder_reserve']:,.0f}")
