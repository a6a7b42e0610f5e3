"""Short tariffs, on a synthetic book whose true rates are known, and whose model has learned some noise."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ctcore import InputError
from ctcore.models.manual.factors import learn_factors
from ctcore.pricing import changes as kinds
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.effects import against_the_evidence
from ctcore.pricing.proposed import ProposedRates, rates_after
from ctcore.pricing.reading import where
from ctcore.pricing.short import edges, listing, merging
from ctcore.render import scales
from ctcore.review.sections import Chart, Series
from ctcore.tariff.bands import band_name

ROWS, WHY = 30_000, {"reason": "A test"}
ZONES = dict(zip("ABCDEF", [0.7, 1.4, 0.7, 1.0, 1.4, 1.0], strict=True))


def short(rows="shortest", **options):
    return kinds.TablesOnly(rows=rows, **options, **WHY)


def interaction(policies):
    return np.where((policies["age"] < 40) == policies["zone"].isin(["A", "B", "D"]), 1.25, 0.75)


@pytest.fixture(scope="module")
def book():
    """Its tables for age and for colour, which tells nothing, are the raw experience. The rest of the model is true."""
    random = np.random.default_rng(0)
    policies = pd.DataFrame(
        {
            "zone": random.choice(list(ZONES), ROWS),
            "colour": random.integers(0, 40, ROWS).astype(str),
            "age": random.integers(18, 62, ROWS).astype(float),
            "value": random.lognormal(9, 0.5, ROWS).round(2),
        }
    )
    policies.loc[:499, "value"] = np.nan
    exposure, holdout = np.ones(ROWS), np.arange(ROWS) % 5 == 0
    factors = learn_factors(policies, exposure, ["zone", "colour"], ["age", "value"], (), 60)
    rows = [factor.rows_of(policies[factor.name]) for factor in factors]
    ages = factors[2].typical_values().round()
    curves = [
        np.array([*ZONES.values(), 1, 1]),
        np.ones(42),
        np.append(np.where(ages < 25, 1.8, 0.9) * np.where(ages == 47, 2, 1), [1, 1]),
        np.append(np.exp(0.25 * np.array(factors[3].points)), [1.5, 1]),
    ]

    def priced():
        return 0.4 * np.prod([curve[row] for curve, row in zip(curves, rows, strict=True)], 0) * interaction(policies)

    truth = priced()
    claims = random.poisson(truth).astype(float)
    for t in (1, 2):
        actual, expected = (np.bincount(rows[t], amounts * ~holdout) for amounts in (claims, priced()))
        curves[t][:-2] *= actual / expected
    tables = {
        factor.name: pd.DataFrame({"relativity": curve, "lower": curve / 1.05, "upper": curve * 1.05})
        for factor, curve in zip(factors, curves, strict=True)
    }
    scores = pd.DataFrame({"exposure": exposure, "renewing": exposure, "claims": claims, "holdout": holdout})
    scores = scores.assign(fitted=priced(), truth=truth, policy=scores.index, current=priced(), charged=priced())
    return RenewalBook(policies, scores, factors, tables, described=True)


def stored(book, *changes):
    return ProposedRates.model_validate_json(ProposedRates.of(book, changes).model_dump_json())


def rate(book, proposed, policies=None):
    policies = book.policies if policies is None else policies
    return proposed.rate(np.ones(len(policies)), proposed.rows(policies), 1.0)


def test_the_shortest_tariff_keeps_what_is_real_and_drops_what_the_model_learned_by_chance(book):
    proposed = stored(book, short())
    tables = listing.tables_of(proposed)
    assert list(tables) == ["zone", "age", "value"] and set(proposed.tables[1].proposed) == {1}
    assert list(tables["zone"]["level"][:3]) == ["A, C", "B, E", "D, F"]
    assert list(tables["age"]["at_least"].dropna()) == [25, 47, 48]
    value = tables["value"].dropna(subset=["at_least", "below"], how="all")
    assert value["relativity"].is_monotonic_increasing and not (value["at_least"].dropna() % 100).any()
    assert proposed.count_rows() == proposed.choice.chosen.rows == sum(len(table) - 1 for table in tables.values())
    assert rate(book, proposed).sum() == pytest.approx(book["fitted"].sum())


def test_validation_follows_the_truth_where_the_learning_rows_flatter_every_row(book):
    every, proposed = stored(book, short("every")), stored(book, short(15))
    learning = book["holdout"] == 0

    def kept(claims):
        flat, *tariffs = (
            book.family.deviance(claims, book["exposure"], rates)[learning].sum()
            for rates in (np.full(ROWS, book["fitted"].mean()), rate(book, every), rate(book, proposed))
        )
        return (flat - tariffs[1]) / (flat - tariffs[0])

    chosen = proposed.choice.chosen
    assert kept(book["claims"]) < 0.98 and chosen.kept > 1
    assert chosen.kept == pytest.approx(kept(book["truth"]), abs=chosen.margin)


def test_a_wiggle_that_chance_could_explain_goes_and_the_slope_beside_it_keeps_its_detail():
    slope, wiggle, spike = np.linspace(1, 0.1, 10), [0, 0.02, 0, 0.02, 0], [0.9, 0]
    values = np.concatenate([slope, wiggle, spike])[None]
    path = merging.merge_bands(values, np.full((1, 17), 50.0), np.zeros(17, int), np.ones(16), can_drop=True)
    longest = merging.pooled_logs(values, np.full((1, 17), 50.0), path.groups[0])[0]
    assert longest[:10] == pytest.approx(slope) and longest[15:] == pytest.approx(spike)
    steps = np.sign(np.diff(longest)[np.diff(longest) != 0])
    assert np.count_nonzero(np.diff(steps)) == 2  # the trough before the spike, and the spike


def test_the_holdouts_claims_play_no_part(book):
    scrambled = replace(book, scores=book.scores.assign(claims=np.where(book["holdout"], 3.0, book["claims"])))
    assert stored(scrambled, short(two_way=True)) == stored(book, short(two_way=True))


def test_a_book_that_is_all_holdout_is_shortened_on_the_models_own_prices(book):
    proposed = stored(replace(book, scores=book.scores.assign(holdout=True)), short(20))
    assert not proposed.choice.on_claims and 0.9 < proposed.choice.chosen.kept < 1


@pytest.mark.parametrize("rows", [1, 5, 12, 1000])
def test_no_tariff_is_longer_than_was_asked(book, rows):
    for two_way in (False, True):
        proposed = stored(book, short(rows, two_way=two_way))
        assert proposed.choice.chosen.rows == proposed.count_rows() <= rows


def test_a_two_way_table_finds_the_interaction_and_only_when_asked(book):
    proposed, without = stored(book, short(two_way=True)), stored(book, short())
    assert [(proposed.pair_name(pair), pair.cells) for pair in proposed.pairs] == [("zone x age", 4)]
    assert proposed.pairs[0].table().at(proposed.rows(book.policies)) == pytest.approx(
        interaction(book.policies), rel=0.06
    )
    assert not without.pairs and any(length.two_way for length in without.choice.lengths)
    unknown = book.policies.head(2).assign(zone=["Z", "A"], age=[30, np.nan])
    assert list(proposed.pairs[0].table().at(proposed.rows(unknown))) == [1, 1]
    whole = stored(book, short("every", two_way=True))
    assert len(whole.pairs) == 1 and not whole.is_short
    assert not stored(replace(book, directed=["age"]), short(two_way=True)).pairs


def test_what_a_committee_has_set_survives(book):
    changes = (
        kinds.Set(factor="value", low=5000, high=6000, relativity=0.9, **WHY),
        kinds.Multiply(factor="colour", levels=("7",), multiplier=1.01, **WHY),
        kinds.Monotone(factor="age", rising=False, **WHY),
    )
    before, proposed = stored(book, *changes), stored(book, *changes, short(12, two_way=True))
    value = proposed.tables[3]
    set_to = value.array("proposed")[value.factor.rows_of(pd.Series([4999.99, 5000, 6000, 6000.01]))]
    assert list(np.isclose(set_to, 0.9)) == [False, True, True, False]
    seven = proposed.tables[1].factor.levels.index("7")
    assert proposed.tables[1].proposed[seven] == pytest.approx(before.tables[1].proposed[seven])
    assert (np.diff(proposed.tables[2].proposed[:-2]) <= 0).all() and not proposed.pairs
    with pytest.raises(InputError, match="needs at least 6 rows"):
        stored(book, *changes, short(5))


def test_later_changes_keep_a_tariff_short_and_a_later_choice_replaces_it(book):
    first = short(two_way=True)
    young = kinds.Multiply(factor="age", below=25, multiplier=1.02, **WHY)
    later = young, kinds.Refit(**WHY), kinds.PartWay(share=0.5, **WHY), kinds.TargetChange(change=0.05, **WHY)
    proposed = stored(book, first, *later)
    assert proposed.count_rows() == stored(book, first).count_rows()
    assert proposed.pricing.new_business(rate(book, proposed)).sum() == pytest.approx(1.05 * book["current"].sum())
    assert not against_the_evidence(stored(book, first, young))[2].any()
    cut = first, kinds.Multiply(factor="age", low=30.2, high=33.3, multiplier=2, **WHY)
    assert rate(book, stored(book, *cut)) == pytest.approx(rates_after(book, cut).rate)
    assert not stored(book, first, kinds.Monotone(factor="age", rising=False, **WHY)).pairs
    assert rate(book, stored(book, first, short("every"))) == pytest.approx(rate(book, stored(book, short("every"))))


def test_going_part_way_leaves_no_multiplier_in_a_table_that_has_dropped_out(book):
    current = book["current"] * np.exp(book.policies["colour"].astype(int) / 20)
    book = replace(book, scores=book.scores.assign(current=current, charged=current))
    proposed = stored(book, short(), kinds.PartWay(share=0.5, **WHY))
    assert proposed.dropped_out() == ["colour"] and set(proposed.tables[1].proposed) == {1}
    with pytest.raises(InputError, match="colour has dropped out"):
        stored(book, short(), kinds.PartWay(factor="colour", share=0.5, **WHY))


def test_a_stored_change_with_no_length_still_means_every_row(book):
    proposed = stored(book, *kinds.validated([{"kind": "tables only"} | WHY]))
    assert all(table.proposed == table.indicated for table in proposed.tables) and not proposed.choice


@pytest.mark.parametrize(
    ("low", "high", "edge"), [(24, 25, 25), (1170, 1290, 1200), (0.26, 0.31, 0.3), (-7, -3.2, -5), (-1, 4, 0)]
)
def test_an_edge_is_the_roundest_number_that_will_do(low, high, edge):
    assert edges.roundest(low, high) == edge


@pytest.mark.parametrize(
    ("band", "name"),
    [
        ((-np.inf, 1.5), "under 1.5"),
        ((1.5, 2), "1.5 to under 2"),
        ((np.nextafter(2, 3), np.inf), "over 2"),
        ((np.nextafter(2, 3), np.nextafter(3, 4)), "over 2 to 3"),
        ((np.nextafter(0, 1), 5), "over 0 to under 5"),
        ((-np.inf, np.nextafter(0, 1)), "up to 0"),
        ((0, np.nextafter(0, 1)), "0"),
    ],
)
def test_a_bands_name_reads_back_as_that_band_and_a_change_to_it_says_the_same(band, name):
    assert band_name(*band) == name
    change = kinds.Group(factor="value", **where(name, is_number=True), **WHY)
    assert change.edges == band and change.described("") == f"Group value {name}"


def test_a_skewed_numbers_exposure_is_drawn_in_bars_that_can_be_seen():
    values = np.quantile(np.random.default_rng(0).lognormal(5, 2, 10_000), np.arange(1, 150) / 150)
    line = Series("Relativity", "price", "line", [1.0] * len(values))
    chart = Chart("", list(values), "Density", "", "2", [line], [10.0] * len(values), x_style="plain", log_from=1.0)
    bars = scales.exposure_bars(chart)
    assert bars.heights.sum() == pytest.approx(1490) and bars.heights.max() < 150
    assert bars.width > np.ptp(scales.places(chart)) / 50
    assert scales.ticks(chart)[1] == ["1", "10", "100", "1,000", "10,000"]
