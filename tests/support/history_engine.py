"""Works out a risk's inputs on its history from an export's files alone, by the rules of its history/README.txt."""

import io
import re

import numpy as np
import pandas as pd
from engines import in_onnx, matches

DAY = pd.Timedelta(days=1)


def in_years(dates):
    return (dates.dt.year + (dates.dt.day_of_year - 1) / (365 + dates.dt.is_leap_year)).to_numpy()


def in_days(dates):
    return ((pd.to_datetime(dates) - pd.Timestamp(0)) / DAY).to_numpy(float)


class HistoryEngine:
    """`periods` has the `risk`, factors, `exposure`, and the days on which cover began (`start`) and was over (`stop`).

    `claims` has a row for each movement: its `period`, `claim`, `kind`, `count` and `amount`, and any `lost` and
    `booked` dates. `last_day` is that of the data.
    """

    def __init__(self, archive, periods, claims, last_day):
        self.archive, self.periods, self.claims, self.last_day = archive, periods, claims, pd.Timestamp(last_day)
        self.read_me = archive.read("history/README.txt").decode()
        self.first, self.stop = in_days(periods["start"]), in_days(periods["stop"].clip(upper=self.last_day + DAY))
        self.days = np.floor(self.first[:, None] + (self.stop - self.first)[:, None] * (np.arange(24) + 0.5) / 24)
        perils = self.table("perils.csv")
        self.perils = [] if perils is None else perils.to_dict("records")

    def table(self, name, **options):
        if f"history/{name}" not in self.archive.namelist():
            return None
        return pd.read_csv(io.BytesIO(self.archive.read(f"history/{name}")), **options)

    def inputs(self, start):
        """Return each risk's inputs for cover that begins on one day."""
        periods, inputs = self.periods, {}
        when, began = in_years(pd.Series([start]))[0], in_years(periods["start"])
        actual, years = self.actual(start), self.table("years.csv").set_index("year")
        for stage in self.table("rule.csv").to_dict("records"):
            measure = stage["actual"].removeprefix("history_")
            rate = in_onnx(self.archive.read(f"history/expected_{measure}/tariff.onnx"), periods)
            level = periods["start"].dt.year.map(years[f"level_of_{measure}"]).fillna(1)
            expected = periods["exposure"] * rate * level * self.known(measure, when) * self.kept(measure)
            weight = stage["decay"] ** (when - began) * (periods["stop"] <= start)
            inputs |= {stage["actual"]: weight * actual[measure], stage["expected"]: weight * expected}
        return pd.DataFrame(inputs).groupby(periods["risk"]).sum()

    def known(self, measure, when):
        if (reported := self.table("reported.csv")) is not None:
            lags = np.array(re.search(r"sooner:\s+(0, .*)\.\n", self.read_me)[1].split(", "), float)
            began, ended = in_years(self.periods["start"]), in_years(self.periods["stop"])
            drawn = in_years(pd.Series([self.last_day + DAY]))[0]
            seen = np.minimum(ended[:, None] + lags, drawn)
            last_seen = np.where(seen <= when, seen, seen[:, :1]).max(1)
            middles = began[:, None] + (np.minimum(ended, drawn) - began)[:, None] * (np.arange(12) + 0.5) / 12
            return np.interp(last_seen[:, None] - middles, reported["age"], reported[f"share_of_{measure}"]).mean(1)
        if (development := self.table("development.csv")) is None:
            return 1
        ages = in_days(pd.Series([self.last_day]))[0] - self.days
        curves = (development[development["peril"] == peril["peril"]] for peril in self.perils)
        return self.over_perils(measure, [np.interp(ages, c["age"], c[f"share_of_{measure}"]).mean(1) for c in curves])

    def kept(self, measure):
        if self.table("left_out.csv") is None:
            return 1
        middle = (self.first + self.stop) / 2
        if "middle of the period's cover is in" in self.read_me:
            return self.over_perils(measure, [~self.is_left_out(peril, middle) for peril in self.perils])
        shares = [
            1
            - sum(self.stop.clip(*ends) - self.first.clip(*ends) for ends in self.left_out(peril))
            / (self.stop - self.first)
            for peril in self.perils
        ]
        return self.over_perils(measure, shares)

    def left_out(self, peril):
        if (table := self.table("left_out.csv")) is None:
            return []
        table = table[table["peril"] == peril["peril"]]
        return list(zip(in_days(table["from_day"]), in_days(table["before_day"]), strict=True))

    def is_left_out(self, peril, days):
        return sum(((first <= days) & (days < end) for first, end in self.left_out(peril)), 0 * days) > 0

    def over_perils(self, measure, shares):
        weights = [peril[f"weight_in_{measure}"] * (self.relativity(peril) > 0) for peril in self.perils]
        return np.average(shares, axis=0, weights=weights)

    def relativity(self, peril):
        relativity, index = np.ones(len(self.periods)), self.table("large_losses/index.csv")
        for file, factor in [] if index is None else index[["file", "factor"]].to_numpy():
            rows = self.table(f"large_losses/{file}", dtype=str, na_filter=False).to_dict("records")
            values = self.periods[factor]
            by_value = {value: next(row for row in rows if matches(row, value)) for value in values.unique()}
            relativity *= [float(by_value[value][f"relativity {peril['peril']}"]) for value in values]
        return relativity

    def actual(self, start):
        claims, totals = self.claims, {name: np.zeros(len(self.periods)) for name in ("claims", "cost")}
        if self.table("reported.csv") is not None:
            claims = claims[claims["booked"] < start]
        if not self.perils:
            return {"claims": np.bincount(claims["period"], claims["count"], len(self.periods))}
        firsts = dict.fromkeys(claims.columns.intersection(["period", "kind", "lost"]), "first")
        claims = claims.groupby("claim").agg(firsts | {"count": "sum", "amount": "sum"})
        kinds = self.table("kinds.csv")
        for peril in self.perils:
            ours = (
                claims
                if kinds is None
                else claims[claims["kind"].isin(kinds["kind"][kinds["peril"] == peril["peril"]])]
            )
            for name, values in self.restated(peril, ours).items():
                totals[name] += np.bincount(ours["period"], values, len(self.periods))
        return totals

    def restated(self, peril, claims):
        period, is_dated = claims["period"].to_numpy(), "had no dates of loss" not in self.read_me
        relativity, count = self.relativity(peril)[period], claims["count"].to_numpy()
        if "usual_frequency" in peril:
            count = np.maximum(1, peril["usual_frequency"] * self.periods["exposure"].to_numpy()[period])
        lost = in_days(claims["lost"]) if is_dated else np.floor((self.first + self.stop) / 2)[period]
        table = self.table("indices.csv").query("peril == @peril['peril']")
        rows = np.searchsorted(in_days(table["from_day"]), lost[:, None] if is_dated else self.days[period], "right")
        frequency, severity = (
            1 / (1 / table[name].to_numpy()[(rows - 1).clip(0)]).mean(1) for name in ("frequency", "severity")
        )
        when = lost if is_dated else (self.first + self.stop)[period] / 2
        count = count * (relativity > 0) * ~self.is_left_out(peril, when)
        cap = peril["cap"] * (1 + peril["cap_trend"]) ** ((lost - in_days(pd.Series([peril["cap_day"]]))[0]) / 365.25)
        loading = peril["loading"] + peril["excess"] * (relativity - 1)
        capped = claims["amount"].to_numpy().clip(0, count * cap)
        return {"claims": count * frequency, "cost": capped * loading * frequency * severity}
