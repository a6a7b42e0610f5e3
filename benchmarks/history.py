"""What a risk's own history adds on real books, and how often its intervals hold on known truths."""

import numpy as np
import pandas as pd
from reporting import paired, row, run, timed

from ctcore import BurningCost, CredibilityTransformer
from ctcore.demo.synthetic_history import KINDS, risk_book
from ctcore.families import POISSON, TWEEDIE


def quiet(*_):
    pass


def described(model):
    stages = model.history_.stages
    return "; ".join(f"{s.measure}: kappa {s.kappa:,.3g}, decay {s.decay:g}" for s in stages) or "Does not count"


def compared(name, model, test, family, outcome, exposure):
    explained = model.explain(test)
    without, own = (
        family.deviance(test[outcome].to_numpy(float), test[exposure].to_numpy(), explained[column].to_numpy())
        for column in ("without_history", "individual")
    )
    by_risk = pd.Series(without - own).groupby(test[model.history_.risk].to_numpy()).sum()
    gains = by_risk * len(by_risk) / len(test)
    row(name, without.mean(), own.mean(), paired(gains.to_numpy()), described(model))


def real(folder):
    row("Book", "Without", "With", "Gain", "History")
    panel = pd.read_csv(folder / "panel.csv.gz").assign(exposure=1.0)
    model, seconds = timed(
        CredibilityTransformer().fit,
        panel[panel["Period"] < 3],
        "ClaimNb",
        "exposure",
        ["DrivAge", "VehValue"],
        policy_col="IDpol",
        history_col="IDpol",
        time_col="Period",
        progress=quiet,
    )
    compared(f"Panel, fitted in {seconds:.1f} s", model, panel[panel["Period"] == 3], POISSON, "ClaimNb", "exposure")

    fleets = pd.read_csv(folder / "fleet_policies.csv.gz")
    keys = ["PolicyID", "LicNb", "BeginDate", "EndDate"]
    claims = pd.read_csv(folder / "fleet_claims.csv").assign(amount=lambda c: c["ClaimCharge"].clip(lower=0))
    fleets = fleets.join(claims.groupby(keys)["amount"].agg(claims="size", amount="sum"), on=keys).fillna(
        {"claims": 0, "amount": 0}
    )
    start, end = (pd.to_datetime(fleets[name], dayfirst=True) for name in keys[2:])
    fleets = fleets.assign(exposure=(end - start).dt.days / 365.25).query("exposure > 0")
    factors = ["FleetMgt", "Area", "FleetSizeCateg", "PayFreq", "VehiclAge", "Deduc", "SumInsured", "VehiclPower"]
    factors += ["PolicyCateg", "BusinessType", "ChannelDist"]
    learn, test = fleets[fleets["Year"] < 2013], fleets[fleets["Year"] == 2013]
    options = {"policy_col": "PolicyID", "history_col": "PolicyID", "time_col": "Year", "progress": quiet}
    model = CredibilityTransformer().fit(learn, "claims", "exposure", factors, **options)
    compared("Fleets, frequency", model, test, POISSON, "claims", "exposure")
    model = BurningCost(trend=0.0).fit(learn, "claims", "amount", "exposure", factors, **options)
    compared("Fleets, cost", model, test, TWEEDIE, "amount", "exposure")

    payroll = pd.read_csv(folder / "payroll.csv.gz").query("PR > 0")
    payroll = payroll.assign(
        exposure=payroll["PR"] / 1e6, amount=payroll["LOSS"], year=2000 + payroll["YR"], book="all"
    )
    learn, test = payroll[payroll["YR"] < 7], payroll[payroll["YR"] == 7]
    for name, factor in (("with no factor", "book"), ("with class as a factor too", "CL")):
        model = BurningCost(trend=0.0).fit(
            learn, None, "amount", "exposure", [factor], history_col="CL", time_col="year", progress=quiet
        )
        compared(f"Payroll by class, {name}", model, test, TWEEDIE, "amount", "exposure")


def truths(_):
    row("Truth", "Risks", "Response", "Covered", "Lowest Z", "Highest Z", "Gain in deviance", "History, first seed")
    for kind in KINDS:
        for risks, size in [(6000, 1), (300, 40), *[(500, 150)] * (kind == "heavy-tailed")]:
            for is_cost in (False, True):
                results = [_on_a_truth(kind, risks, size, is_cost, seed) for seed in range(3)]
                figures = np.mean([result[0] for result in results], axis=0)
                row(kind, f"{risks} of size {size}", "cost" if is_cost else "frequency", *figures, results[0][1])


def _on_a_truth(kind, risks, size, is_cost, seed):
    book = risk_book(risks, 5, kind, size, seed)
    learn, test = book[book["year"] < book["year"].max()], book[book["year"] == book["year"].max()]
    options = {"history_col": "risk", "time_col": "year", "progress": quiet}
    if is_cost:
        settled = dict.fromkeys(learn["year"].unique().tolist(), 1.0)  # as these claims are
        model = BurningCost(trend=0.0, development=settled, interactions="none").fit(
            learn, "claims", "amount", "exposure", ["area"], **options
        )
    else:
        model = CredibilityTransformer(interactions="none").fit(learn, "claims", "exposure", ["area"], **options)
    explained = model.explain(test)
    covered = test["true_cost" if is_cost else "true_rate"].between(explained["lower"], explained["upper"])
    thirds = covered.groupby(pd.qcut(explained["history_credibility"].rank(method="first"), 3)).mean()
    family, outcome = (TWEEDIE, "amount") if is_cost else (POISSON, "claims")
    without, own = (
        family.deviance(test[outcome].to_numpy(float), test["exposure"].to_numpy(), explained[column].to_numpy()).mean()
        for column in ("without_history", "individual")
    )
    return [covered.mean(), thirds.iloc[0], thirds.iloc[-1], 1 - own / without], described(model)


if __name__ == "__main__":
    run(__doc__, real, truths)
