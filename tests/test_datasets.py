import numpy as np
import pandas as pd
import pytest

from ctcore import InputError, datasets


def test_only_the_whole_french_data_is_prepared(monkeypatch):
    # A synthetic stand-in, with totals to match.
    totals = {"POLICIES": 10, "YEARS": 5.0, "CLAIMS": 3, "CLAIMS_ON_POLICIES": 2, "AMOUNT": 30.0}
    for name, total in totals.items():
        monkeypatch.setattr(datasets, name, total)
    policies = pd.DataFrame({"IDpol": np.arange(10.0), "ClaimNb": 0, "Exposure": 0.5})
    policies = policies.assign(**dict.fromkeys(datasets.CATEGORICAL, "x"), **dict.fromkeys(datasets.CONTINUOUS, 1))
    claims = pd.DataFrame({"IDpol": [1, 1, 99], "ClaimAmount": 10.0})
    assert list(datasets.prepare_french_mtpl(policies, claims)["ClaimNb"]) == [0, 2] + [0] * 8
    for cause, tables in {
        "policies table has 9 rows": (policies[1:], claims),
        "claims table has 2 rows": (policies, claims[1:]),
        "no column 'ClaimNb'": (claims, policies),
        "missing values in column 'Region'": (policies.assign(Region=None), claims),
        "9 different": (policies.replace({"IDpol": {9: 8}}), claims),
        "10 years": (policies.assign(Exposure=1.0), claims),
        "0 claims that match": (policies, claims.assign(IDpol=99)),
        "3 euros": (policies, claims.assign(ClaimAmount=1.0)),
    }.items():
        with pytest.raises(InputError, match=cause):
            datasets.prepare_french_mtpl(*tables)
