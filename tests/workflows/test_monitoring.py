from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import approve, ctcore, submit

from ctcore import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import FACTORS, NEW_MAKE, motor_book
from ctcore.recipes import Recipe
from ctcore.review.paper import Condition
from ctcore.workflows import tasks
from ctcore.workflows.data import aligning, portfolios
from ctcore.workflows.governance import amending, inventory, monitoring, writing
from ctcore.workflows.modelling import assessing, plans, training
from ctcore.workflows.pricing import policies, quoting
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Monitoring
from ctcore.workspace.store import Workspace

pytestmark = pytest.mark.usefixtures("no_printing")


@pytest.mark.slow
def test_a_planted_drift_is_flagged_in_the_right_quarter_and_not_before(tmp_path):
    workspace, books = Workspace(tmp_path / "workspace", Actor(name="Preparer")), []
    for extract in ((120_000, 2022, 2024), (60_000, 2025, 2025)):
        motor_book(*extract).to_parquet(path := tmp_path / f"{extract[1]}.parquet")
        books.append(
            portfolios.import_files(
                workspace, path, None, Mapping(exposure="exposure", factors=FACTORS, holdout="time")
            )
        )
    # The tested fit has never met the make that was launched in its holdout.
    task = tasks.ReviewTask(portfolio=books[0].id, recipe=Recipe(interactions="none", ship="tested"))
    review = reviews.load(workspace, task.run(workspace, lambda *_: None))
    monitoring.monitor(workspace, review, books[1])
    tables = {
        block.title: block.rows
        for block in monitoring.finding(workspace, review).section.blocks
        if hasattr(block, "rows")
    }
    assert {row[0]: row[2] == "Keep" for row in tables["Advice by period"]} == {
        "2025 Q1": True,
        "2025 Q2": True,
        "2025 Q3": False,
        "2025 Q4": False,
    }
    assert tables["What has changed since approval"][-1][-1] == pytest.approx(0.03, abs=0.01)


@pytest.mark.slow
def test_the_command_tells_keep_rebase_refit_and_breach_apart(workspace, approver, review, tmp_path):
    def monitored(rows, multiplier=1.0):
        expected = plans.load(workspace, assessing.subjects(workspace, review)[1]).rates(rows) * rows["exposure"]
        rows.assign(claims=np.random.default_rng(0).poisson(expected * multiplier)).to_parquet(
            tmp_path / "later.parquet"
        )
        return ctcore("monitor", tmp_path / "later.parquet", "--workspace", workspace.folder).exit_code

    later = motor_book(60_000, 2023, 2023).query("start_date < '2023-04-01'")
    assert monitored(later) == 2
    submit(workspace, review)
    writing.add(approver, review.id, Condition(text="Stay near", measure="ae", at_most=1.5))
    approve(approver, review, "approved with conditions")
    assert [monitored(later), monitored(later, 1.25), monitored(later, 2)] == [0, 3, 5]
    assert monitored(later, np.where(later["region"] == "London", 2, 0.85)) == 4
    found = monitoring.finding(workspace, reviews.load(workspace, review.id))
    assert "region: London" in found.segments and "region: London" in found.section.verdicts[0].finding
    assert [name for name in found.segments if "region: London" in name] == ["region: London"]
    assert (
        sum("region: London" in getattr(block, "title", "") for block in found.section.blocks if hasattr(block, "x"))
        == 1
    )
    assert monitored(later.head(3)) == 4
    assert monitored(later.assign(vehicle_age=later["vehicle_age"].where(later.index % 2 == 0, -1))) == 4
    stability = monitoring.finding(workspace, reviews.load(workspace, review.id)).section.verdicts[1]
    assert stability.status == "red"
    assert monitored(later.assign(driver_age=18 + later["driver_age"] // 5)) == 4
    periods = assessing.read_evidence(workspace.path(workspace.records(Monitoring)[-1], "evidence"))["periods"]
    reviewed = assessing.scored_of(workspace, review).within("all").totals().iloc[0]
    mix = (periods["expected"] / periods["exposure"])[1] / (reviewed["price"] / reviewed["exposure"]) - 1
    assert f"by {mix:+.1%} from" in monitoring.finding(workspace, reviews.load(workspace, review.id)).section.blocks[0]


def test_every_period_is_retested_and_a_breach_stays_until_it_is_answered(workspace, approver, review, tmp_path):
    def monitored(name, rows):
        rows.to_parquet(tmp_path / f"{name}.parquet")
        result = ctcore("monitor", tmp_path / f"{name}.parquet", "--workspace", workspace.folder)
        return result, monitoring.finding(workspace, reviews.load(workspace, review.id))

    submit(workspace, review)
    writing.add(approver, review.id, Condition(text="Stay near", measure="ae", at_most=1.3))
    approve(approver, review, "approved with conditions")
    assert (
        "is not later" in monitored("early", motor_book(3000, 2022, 2022).query("start_date < '2022-12-01'"))[0].output
    )
    later = motor_book(20_000, 2023, 2023)
    worse = later.assign(claims=later["claims"] * np.where(later["start_date"].dt.quarter == 3, 2, 1))
    result, found = monitored("whole", worse)
    assert result.exit_code == 5 and "Breached in 2023 Q3 (whole)" in result.output and "95% interval" in result.output

    found = monitored("part", later.sample(8000, random_state=0))[1]
    tables = {block.title[:9]: block.rows for block in found.section.blocks if hasattr(block, "rows")}
    assert [{row[1] for row in tables[title]} for title in ("Advice by", "Set aside")] == [{"part"}, {"whole"}]
    assert "Breached in 2023 Q3" in str(inventory.inventory(workspace, date.today()))
    with pytest.raises(InputError, match="waiting for an answer"):
        amending.withdraw(workspace, workspace.records(Monitoring)[0], "Unwelcome")
    monitoring.answer(approver, review.id, found.unanswered[0].key, "Claims were counted twice")
    assert "Breached" not in str(inventory.inventory(workspace, date.today()))
    assert reviews.load(workspace, review.id).status == "approved with conditions"
    assert monitored("restated", worse.assign(claims=worse["claims"] + later["claims"] // 2))[0].exit_code == 5


def test_with_no_time_column_renewals_are_not_taken_for_learning_rows(book, tmp_path):
    def imported(name, rows):
        rows[["policy_id", "exposure", "claims", "region", "use"]].to_parquet(tmp_path / name)
        return portfolios.import_files(workspace, tmp_path / name, None, Mapping())

    workspace, first = Workspace(tmp_path / "w", Actor(name="Preparer")), book.drop_duplicates("policy_id").head(5000)
    model = training.train(workspace, imported("a.parquet", first), Recipe(interactions="none"), None, lambda *_: None)
    renewals = imported("b.parquet", first.assign(claims=np.random.default_rng(0).permutation(first["claims"])))
    assert aligning.not_learned(workspace, model, renewals, aligning.alignment(workspace, model, renewals)).all()


def test_monitoring_says_what_it_left_out(workspace, approver, review, book, tmp_path):
    submit(workspace, review)
    approve(approver, review)
    later = motor_book(3000, 2023, 2023)
    later.loc[later.index % 4 == 0, "exposure"] = np.nan
    pd.concat([book.head(500), later]).to_parquet(tmp_path / "later.parquet")
    printed = ctcore("monitor", tmp_path / "later.parquet", "--workspace", workspace.folder).output
    section = monitoring.finding(workspace, reviews.load(workspace, review.id)).section
    assert section.verdicts[-1].status == "red" and section.verdicts[-1].finding in printed
    assert "21.4% of rows" in printed and "Left out 500 rows (" in printed
    assert "Less: Exposure missing or not a number" in printed and "Less: Exposure missing" in str(section.blocks)


def test_another_portfolio_is_scored_without_the_rows_that_were_learned_from(workspace, review, book, tmp_path):
    _, model, first = assessing.subjects(workspace, review)
    both = pd.concat([book, motor_book(2000, 2023, 2023)])
    both.assign(region=both["region"].str.upper()).rename(columns=str.upper).to_parquet(tmp_path / "both.parquet")
    portfolio = portfolios.import_files(workspace, tmp_path / "both.parquet", None, Mapping())
    opened = reviews.load(
        workspace, tasks.ReviewTask(portfolio=portfolio.id, model=model.id).run(workspace, lambda *_: None)
    )
    assert assessing.results_of(workspace, opened).overall["rows"] == first.summary.holdout_rows + 2000
    prices = [assessing.scored_of(workspace, r).within("all").rows(["price"])["price"] for r in (review, opened)]
    assert np.array_equal(prices[0], prices[1][: len(book)])
    both.drop(columns="make").to_parquet(tmp_path / "less.parquet")
    with pytest.raises(InputError, match="lacks make, which the model needs"):
        tasks.start(
            workspace,
            tasks.ReviewTask(
                portfolio=portfolios.import_files(workspace, tmp_path / "less.parquet", None, Mapping()).id,
                model=model.id,
            ),
        )


def test_a_later_portfolio_in_the_pool_moves_a_new_makes_price_and_is_recorded(workspace, tmp_path):
    def imported(name, rows):
        rows.to_parquet(tmp_path / name)
        return portfolios.import_files(workspace, tmp_path / name, None, Mapping())

    model = training.train(
        workspace,
        imported("a.parquet", motor_book(4000, 2021, 2022)),
        Recipe(members=2, in_context=True),
        None,
        lambda *_: None,
    )
    launched = motor_book(40_000, 2025, 2025).pipe(lambda rows: rows[rows["make"] == NEW_MAKE])
    later = imported("b.parquet", launched)
    launched.head(50).drop(columns=["policy_id", "claims", "exposure"]).to_csv(tmp_path / "quotes.csv", index=False)
    quotes = quoting.read_quotes(workspace, model, tmp_path / "quotes.csv").policies
    prices, _ = quoting.price_quotes(workspace, model, quotes, later)
    assert set(prices["unseen"].str[:4]) == {"make"}
    assert prices["with_later"].mean() > 1.25 * prices["price"].mean()
    assert (
        plans.load(workspace, model).model.model.pool_hash(quoting.reference_pool(workspace, model, later))
        in workspace.entries()[-1]["action"]
    )
    assert f"counts most for make {NEW_MAKE}" in quoting.comparables(workspace, model, quotes.head(1), later).blocks[0]
    table = policies.explain(workspace, model, quotes.head(1), quotes.head(1)).blocks[-1]
    steps = pd.DataFrame(table.rows, columns=[heading for heading, _ in table.columns])
    effects = steps[model.modelled.words.axis]
    assert effects.iloc[:-1].sum() == pytest.approx(effects.iloc[-1])
    assert effects.iloc[-1] == pytest.approx(100 * prices["price"].iloc[0])
    # The last step, from comparable risks, is added to what the multipliers give.
    assert effects.iloc[0] * steps["Multiplier"].iloc[1:-2].prod() == pytest.approx(effects.iloc[:-2].sum())
