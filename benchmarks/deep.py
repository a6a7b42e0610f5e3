"""The deep Credibility Transformer on the French data. It trains on a GPU where there is one."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from books import french
from reporting import paired, row, run, timed

from ctcore import CredibilityTransformer, load_model


def _fitted(book, members):
    model = CredibilityTransformer(architecture="deep", n_runs=members)
    estimate = model.estimate_seconds(book.learn, "claims", "exposure", book.categorical, book.continuous)
    seconds = timed(book.fit, model, progress=lambda *_: None)[1]
    row("Device", torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU", f"torch {torch.__version__}")
    row(f"{members} of {model.n_parameters_:,} parameters", f"{seconds:.0f} s", f"estimated {estimate:.0f} s")
    return model


def one_member(folder):
    book = french(folder)
    model = _fitted(book, 1)
    prices = model.predict(book.test)
    row("Deviance", book.deviances(prices).mean())
    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch) / "model")
        row(
            "Largest difference once saved and opened",
            f"{np.abs(load_model(path).predict(book.test) / prices - 1).max():g}",
        )


def ensemble(folder):
    book = french(folder)
    members = _fitted(book, 10).member_predictions(book.test)
    together, each = book.deviances(members.mean(1)), [book.deviances(rates).mean() for rates in members.T]
    row("Deviance: the ensemble; its mean, best and worst member", together.mean(), np.mean(each), min(each), max(each))
    default = book.deviances(book.fit(CredibilityTransformer(), progress=lambda *_: None).predict(book.test))
    row("The default model; the ensemble's lead over it", default.mean(), paired(default - together))


if __name__ == "__main__":
    run(__doc__, one_member, ensemble)
