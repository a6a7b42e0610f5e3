"""Timing, and printing results."""

import argparse
import time
from pathlib import Path

import numpy as np


def timed(work, *arguments, **options):
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def paired(gains):
    half = 1.96 * gains.std() / np.sqrt(len(gains))
    return f"{gains.mean():+.3f} ({gains.mean() - half:+.3f} to {gains.mean() + half:+.3f})"


def run(description, *parts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of public portfolios")
    parser.add_argument("--only", nargs="+", choices=[part.__name__ for part in parts])
    arguments = parser.parse_args()
    for part in parts:
        if part.__name__ in (arguments.only or [part.__name__]):
            print(f"\n## {part.__name__}\n", flush=True)
            part(arguments.data)
