"""From a model to what is charged: its rates, a committee's changes, loadings and limits.

Every stored model is opened as a plan. A fitted model's has no changes, so its users need not ask which they hold.
A *rate* is of the response, so it is a frequency or a cost. A *premium* has expenses, a target and limits too.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.indication.build_up import USES
from ctcore.models.inputs import require_columns
from ctcore.models.manual.factors import Factor
from ctcore.models.shapley import PriceGiven
from ctcore.portfolio.columns import CURRENT, PRICE_PAID
from ctcore.predictors.predictor import (
    Composite,
    Exportable,
    Quoting,
    Relativities,
    Storable,
    Tabulated,
    TrainingSet,
    Waterfall,
    shapley_table,
)
from ctcore.pricing.proposed import ProposedRates
from ctcore.pricing.short import listing
from ctcore.responses.parts import Part
from ctcore.responses.response import ITSELF, Response
from ctcore.tariff.premium import PAYS_NOW, PremiumRule, add_ons_of
from ctcore.tariff.rating import Product, Rating
from ctcore.tariff.tables import Tariff

A = TypeVar("A", bound=Storable)


@dataclass(frozen=True)
class PricePlan:
    """A model's rates, as it was fitted."""

    model: Storable
    response: Response

    def model_as(self, ability: type[A]) -> A:
        """Return the model, or tell the user that it lacks an ability."""
        if not isinstance(self.model, ability):
            raise InputError(ability.lacking)
        return self.model

    @property
    def quoting(self) -> Quoting:
        return self.model_as(Quoting)

    @property
    def changes(self) -> ProposedRates | None:
        """What a committee has changed, worked out."""
        return None

    @property
    def premium_rule(self) -> PremiumRule | None:
        """What takes its rates to its prices, if they differ."""
        return None

    @property
    def sets_premium(self) -> bool:
        """Whether its quotes are premiums, and not rates."""
        return False

    @property
    def parts(self) -> list[str]:
        """The parts of the response that it has rates for."""
        return self.response.parts if isinstance(self.model, Composite) else []

    def in_part(self, part: str) -> "PricePlan":
        return PricePlan(self.model_as(Composite).in_part(part), self.response.in_part(part)) if part else self

    def grid(self) -> list[Factor]:
        """Return the levels and bands by which it tells its factors' values apart."""
        return self.quoting.grid()

    def rates(self, policies: pd.DataFrame) -> Floats:
        return self.model.predict(policies)

    def member_rates(self, policies: pd.DataFrame) -> Floats:
        return self.quoting.member_predictions(policies)

    def scores(self, policies: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the columns of its scored table, and of each of its `parts`' tables."""
        if isinstance(self.model, Composite):
            scores = self.model.scores_by_part(policies, self.parts)
            perils = [(part.peril, part.id) for part in map(Part.named, self.parts) if part.measure == "cost"]
            costs = {f"cost_{k}": scores[part]["price"] for k, part in perils}
            return scores | {ITSELF: scores[ITSELF].assign(**costs)}
        return {ITSELF: self.model.scores(policies).assign(**self._peril_costs(policies))}

    def _peril_costs(self, policies: pd.DataFrame) -> dict[str, Floats]:
        perils = self.model.perils() if isinstance(self.model, Quoting) else []
        return {f"cost_{k}": peril.predict(policies) for k, peril in enumerate(perils)}

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        """Return the columns of a price list."""
        return self.quoting.quote(policies)

    def price_given(self, policies: pd.DataFrame) -> PriceGiven:
        return self.quoting.price_given(policies)

    def shapley_values(self, policies: pd.DataFrame) -> tuple[float, pd.DataFrame]:
        """Return the rate with no factor known, and each factor's part of the way to each policy's rate."""
        return shapley_table(self.price_given(policies), self.grid(), policies)

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        return self.quoting.waterfall(policy)

    def premium_steps(self, policy: pd.DataFrame) -> dict[str, float]:
        """Return what one policy's rate has become at each step to its premium, if a premium is set."""
        return {}

    def own_tables(self) -> dict[str, pd.DataFrame]:
        """Return the result tables of the model's own relativities, if it has any."""
        return self.model.own_tables() if isinstance(self.model, Tabulated) else {}

    def rating(self) -> Rating | None:
        return self.model_as(Exportable).rating()

    def relativities(self, training: TrainingSet) -> Relativities:
        return self.model_as(Exportable).relativities(training)


@dataclass(frozen=True)
class AdoptedPlan(PricePlan):
    """A tariff from outside, which is tested at the level of its response, but charges what it always did."""

    output: str
    rule: PremiumRule  # from its rates to its prices

    @property
    def premium_rule(self) -> PremiumRule:
        return self.rule

    @property
    def sets_premium(self) -> bool:
        return self.output == "premium"

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        current = policies[CURRENT].to_numpy(float) if CURRENT in policies else np.nan
        price = self.rule.price(self.rates(policies), current)
        return pd.DataFrame({"price": price} | self.rule.beside(price, add_ons_of(policies)), policies.index)

    def premium_steps(self, policy: pd.DataFrame) -> dict[str, float]:
        return {"As the adopted tariff charges": float(self.quote(policy)["price"].iloc[0])}

    def rating(self) -> Rating | None:
        """Return its rating with its own base rates, and a premium rule only if it has one."""
        if not (rating := super().rating()):
            return None
        scale = self.rule.scale
        products = [replace(product, multiplier=product.multiplier * scale) for product in rating.products]
        rule = self.rule.model_copy(update={"scale": 1.0, "fixed_expense": self.rule.fixed_expense * scale})
        return Rating(self.output, products, pricing=None if rule == PremiumRule() else rule)


@dataclass(frozen=True)
class ProposedPlan(PricePlan):
    """A model's rates with a committee's changes, and perhaps the loadings and limits that make them premiums."""

    proposed: ProposedRates

    @property
    def changes(self) -> ProposedRates:
        return self.proposed

    @property
    def premium_rule(self) -> PremiumRule | None:
        return self.proposed.pricing

    @property
    def sets_premium(self) -> bool:
        return self.proposed.is_premium

    @property
    def parts(self) -> list[str]:
        """The parts that it has rates for: none, since changes are made to the whole."""
        return []

    def own_tables(self) -> dict[str, pd.DataFrame]:
        """Return none: its tables are set beside the fitted model's under Rates."""
        return {}

    def grid(self) -> list[Factor]:
        return [table.factor for table in self.proposed.tables]

    @property
    def _underlying(self) -> Quoting:
        """The model whose rates are changed. Tables alone take only intervals from it, which need no network."""
        return self.quoting.without_networks() if self.proposed.tables_only else self.quoting

    def _fitted_by_peril(self, policies: pd.DataFrame) -> Floats:
        return np.column_stack(list(self._peril_costs(policies).values()))

    def _by_cover(self, fitted: Floats, policies: pd.DataFrame, by_peril: Floats | None = None) -> Floats:
        """Return (policies, covers) rates after every change. `by_peril` saves working out the fitted ones again."""
        require_columns(policies, [factor.name for factor in self.grid()])
        rows = self.proposed.rows(policies)
        rate = self.proposed.rate(fitted, rows, self.quoting.history_multiplier(policies))
        return self.proposed.by_cover(
            rate, rows, lambda: self._fitted_by_peril(policies) if by_peril is None else by_peril
        )

    def _offered(self, by_cover: Floats, policies: pd.DataFrame) -> Floats:
        current = policies[CURRENT].to_numpy(float) if CURRENT in policies else np.nan
        rate = self.proposed.loaded(by_cover, policies)
        return self.proposed.pricing.price(rate, current) if self.proposed.pricing else rate

    def _rate(self, by_cover: Floats, policies: pd.DataFrame) -> Floats:
        return by_cover.sum(1) if self.proposed.is_premium else self._offered(by_cover, policies)

    def rates(self, policies: pd.DataFrame) -> Floats:
        return self._rate(self._by_cover(self._underlying.predict(policies), policies), policies)

    def member_rates(self, policies: pd.DataFrame) -> Floats:
        """Return each member's rates, before any limits."""
        members, rows = self.quoting.member_predictions(policies), self.proposed.rows(policies)
        rates = self.proposed.rate(members, rows, self.quoting.history_multiplier(policies))
        if not self.proposed.peril_multipliers:
            return rates
        moves = self.proposed.by_cover(np.ones(len(policies)), rows, lambda: self._fitted_by_peril(policies))
        return np.asarray(rates * moves.sum(1, keepdims=True))

    def scores(self, policies: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Add the model's own rate as `fitted` and, if a premium is set, that as `proposed`."""
        scores, costs = self.quoting.scores(policies), self._peril_costs(policies)
        fitted = scores["price"].to_numpy()
        by_cover = self._by_cover(fitted, policies, np.column_stack(list(costs.values())) if costs else None)
        scores = scores.assign(**costs, fitted=fitted, price=self._rate(by_cover, policies))
        if self.proposed.is_premium:
            scores["proposed"] = self._offered(by_cover, policies)
        return {ITSELF: scores}

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        """Quote the premium, if one is set. Each end of the interval goes through the same changes and limits."""
        quotes = self._underlying.quote(policies)
        fitted = quotes["price"].to_numpy()
        by_cover = self._by_cover(fitted, policies)
        for name in {"price", "lower", "upper"} & set(quotes):
            multiple = np.divide(quotes[name].to_numpy(), fitted, out=np.ones(len(fitted)), where=fitted > 0)
            quotes[name] = self._offered(by_cover * multiple[:, None], policies)
        if pricing := self.proposed.pricing:
            quotes = quotes.assign(**pricing.beside(quotes["price"].to_numpy(), add_ons_of(policies)))
        return quotes.drop(columns="prior", errors="ignore") if self.sets_premium else quotes  # the prior is a cost

    def price_given(self, policies: pd.DataFrame) -> PriceGiven:
        fitted = self.quoting.price_given(policies)
        rows = [
            np.append(known, f.unseen_row) for known, f in zip(self.proposed.rows(policies), self.grid(), strict=True)
        ]
        proposed, shares = self.proposed, np.zeros((len(policies) + 1, 0))
        if proposed.peril_multipliers and not proposed.perils:
            # A policy keeps its own mix of perils while any of its factors is known. With none, it has an even one.
            by_peril = self._fitted_by_peril(policies)
            shares = np.vstack([by_peril, np.ones(by_peril.shape[1])])

        def price(policy: np.ndarray) -> Floats:
            known = [row[policy[:, t]] for t, row in enumerate(rows)]
            rate = proposed.rate(fitted(policy), known, 1.0)
            if not proposed.peril_multipliers:
                return rate
            return np.asarray(proposed.by_cover(rate, known, lambda: shares[policy.max(1)]).sum(1))

        return price

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        split, proposed = self.quoting.waterfall(policy), self.proposed
        fitted, rows = float(self.quoting.predict(policy)[0]), [row[0] for row in proposed.rows(policy)]
        moves = {
            f"Change to {table.factor.name}": table.proposed[row] / table.indicated[row]
            for table, row in zip(proposed.tables, rows, strict=True)
        }
        for pair in proposed.pairs:
            moves[f"Two-way table of {proposed.pair_name(pair)}"] = pair.table().at(rows)
        tabled = proposed.rate(np.array([fitted]), proposed.rows(policy), self.quoting.history_multiplier(policy))
        rest = tabled[0] / (fitted * np.prod(list(moves.values())))
        moves["Tables only, and any rebasing" if proposed.tables_only else "Rebasing"] = rest
        changed = self._by_cover(np.array([fitted]), policy).sum()
        moves["Changes to perils"] = changed / (fitted * np.prod(list(moves.values())))
        moves["Target and limits"] = self.rates(policy)[0] / (fitted * np.prod(list(moves.values())))
        added = pd.Series(moves).loc[lambda multiples: ~np.isclose(multiples, 1, rtol=1e-12, atol=0)]
        steps = added.rename_axis("name").reset_index(name="multiplier")
        steps["effect"] = np.diff([fitted, *fitted * added.cumprod()])
        return replace(split, steps=pd.concat([split.steps, steps], ignore_index=True) if len(steps) else split.steps)

    def premium_steps(self, policy: pd.DataFrame) -> dict[str, float]:
        pricing = self.proposed.pricing
        if not (pricing and self.proposed.is_premium):
            return {}
        by_cover = self._by_cover(self._underlying.predict(policy), policy)
        rate, premium = self.proposed.loaded(by_cover, policy), self._offered(by_cover, policy)
        steps: dict[str, Floats] = {}
        if loadings := self.proposed.loadings:
            reached = loadings.uses(by_cover, loadings.commission(policy)).cumsum()
            steps = {title: reached[[use]].to_numpy() for use, title in USES.items()}
        scaled = "Scaled to the target" if loadings else "With expenses, at the target"
        steps[scaled] = pricing.scale * (rate + pricing.fixed_expense)
        steps["New business, after the minimum"] = pricing.new_business(rate)
        if CURRENT in policy and policy[CURRENT].iloc[0] > 0:
            steps |= {PAYS_NOW: policy[CURRENT].to_numpy(), "Renewal, after the limits": premium}
        if pricing.has_add_ons:
            steps["Add-ons"] = premium + add_ons_of(policy)
        if pricing.tax:
            steps["Premium tax"] = pricing.beside(premium, add_ons_of(policy))[PRICE_PAID]
        return {name: float(values[0]) for name, values in steps.items()}

    def rating(self) -> Rating | None:
        if not (rating := self._rating_of_tables()):
            return None
        products = list(rating.products)
        for change in self.proposed.peril_multipliers:
            product = products[change.peril]
            if change.table is None:
                products[change.peril] = replace(product, multiplier=product.multiplier * change.multipliers[0])
            else:
                table = Tariff([self.grid()[change.table]], 0.0, np.log(change.multipliers), [], None)
                products[change.peril] = replace(product, tariffs=[*product.tariffs, table])
        rating = replace(rating, products=products).with_history(self.quoting.history)
        return rating.built_up(self.proposed.loadings) if self.proposed.loadings else rating

    def _rating_of_tables(self) -> Rating | None:
        proposed = self.proposed
        output = "premium" if proposed.is_premium else self.response.id
        pairs = [replace(table, values=np.log(table.values)) for table in (pair.table() for pair in proposed.pairs)]
        tariff = Tariff(
            self.grid(), float(np.log(proposed.base)), np.log(np.concatenate(proposed.multipliers())), pairs, None
        )
        if proposed.perils:
            products = []
            for peril in proposed.perils:
                departures = np.concatenate(peril.departures)
                # Where there is no cover, its rule gives the nil.
                table = Tariff(self.grid(), np.log(peril.share), np.log(np.where(departures, departures, 1)), [], None)
                products.append(Product(peril.name, [table], not_covered=peril.not_covered))
            return Rating(output, products, overall=tariff, pricing=proposed.pricing, is_short=proposed.is_short)
        if proposed.tables_only:
            return Rating(output, [Product("", [tariff])], pricing=proposed.pricing, is_short=proposed.is_short)
        fitted = self.model_as(Exportable).rating()
        return fitted and replace(fitted, output=output, overall=tariff, pricing=proposed.pricing)

    def relativities(self, training: TrainingSet) -> Relativities:
        proposed, rows, exposure = self.proposed, training.rows, training.totals[1]

        def shape(policies: pd.DataFrame) -> Floats:
            places = proposed.rows(policies)
            one_way = [table.array("proposed")[row] for table, row in zip(proposed.tables, places, strict=True)]
            return np.asarray(np.prod([*one_way, *(pair.table().at(places) for pair in proposed.pairs)], axis=0))

        base = float(self.rates(rows) @ exposure / (shape(rows) @ exposure))
        note = "These are the proposed tables, and the base includes any overall change."
        if proposed.is_premium:
            note = "These are the proposed tables of cost, before any expenses, target or limits."
        if proposed.peril_multipliers:
            note += " A change to one peril is only in the base, as its average effect."
        return Relativities(base, listing.tables_of(proposed), lambda policies: base * shape(policies), note)
