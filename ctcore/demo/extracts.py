"""The demo's synthetic extracts, as an insurer's files would hold them."""

from datetime import date
from pathlib import Path
from typing import Literal

import pandas as pd

from ctcore.demo import live_tariff
from ctcore.demo.motor_renewals import TRUE_COLUMNS, motor_offers
from ctcore.demo.synthetic_cost import FACTORS, cost_book
from ctcore.portfolio.mapping import Mapping

BOOK, LATER = "Synthetic motor 2022-24", "Synthetic motor 2025"
EXTRACTS = {BOOK: (120_000, 2022, 2024), LATER: (60_000, 2025, 2025)}  # rows, first year and last
OFFERS = "Synthetic renewal offers 2024"
TRUTH = ["true_cost", "true_premium"]
MAPPING = Mapping(
    factors=FACTORS,
    join=["policy_id"],
    claim_rows="movements",
    report_date="booked_date",
    premium="premium",
    premium_is="written",
    currency="GBP",
    holdout="random",
    holdout_share=0.3,
)
OFFERS_MAPPING = Mapping(
    policy="policy_id",
    time="renewal_date",
    renewed="renewed",
    offer="offer",
    last_premium="last_premium",
    channel="channel",
    tenure="years_insured",
    factors=["driver_age", "years_insured", "region", "cover", "channel"],
    currency="GBP",
)


def write_extract(folder: Path, rows: int, first_year: int, last_year: int, **more: object) -> Mapping:
    """Write policies.parquet and claims.parquet, without the truth. Return their mapping, with control totals."""
    book, claims = cost_book(rows, first_year, last_year, **more)  # type: ignore[arg-type]
    book.drop(columns=TRUTH).to_parquet(folder / "policies.parquet")
    claims.to_parquet(folder / "claims.parquet")
    return MAPPING.with_(
        valuation_date=date(last_year, 12, 31),
        control_rows=len(book),
        control_amount=round(claims["incurred"].sum(), 2),
        control_premium=round(book["premium"].sum(), 2),
    )


def offers_extract() -> pd.DataFrame:
    """Return the renewal offers that followed the book's policies of 2023, without the truth."""
    return motor_offers(cost_book(*EXTRACTS[BOOK])[0]).drop(columns=TRUE_COLUMNS)


def write_offer_samples(folder: Path) -> None:
    """Write the walk-through's small file of offers, and the tariff that they were made on."""
    offers = motor_offers(cost_book(10_000)[0]).drop(columns=[*TRUE_COLUMNS, "postcode"])
    offers.to_csv(folder / "synthetic_offers.csv", index=False, date_format="%d/%m/%Y", lineterminator="\n")
    (folder / "synthetic_tariff.xlsx").write_bytes(live_tariff.workbook())


def extract_csv(file: Literal["policies", "claims", "offers"]) -> bytes:
    """Return one of the files behind the demo's reviews."""
    if file == "offers":
        return str(offers_extract().to_csv(index=False)).encode()
    book, claims = cost_book(*EXTRACTS[BOOK])
    text: str = (book.drop(columns=TRUTH) if file == "policies" else claims).to_csv(index=False)
    return text.encode()


if __name__ == "__main__":
    write_offer_samples(Path("data"))
