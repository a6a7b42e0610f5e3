import socket
from pathlib import Path

from click.testing import CliRunner

from ctcore.cli import main
from ctcore.families import POISSON
from ctcore.portfolio.importing import import_tables
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.reading import read_files
from ctcore.portfolio.synthetic import FACTORS
from ctcore.predictors.challengers import Challengers
from ctcore.predictors.predictor import TrainingSet
from ctcore.responses.frequency import ClaimCounts, Frequency
from ctcore.review.paper import AcceptedRed
from ctcore.workflows.governance import independence, signing, writing
from ctcore.workspace import reviews

ROOT = Path(__file__).parents[2]
CONTINUOUS, CATEGORICAL = FACTORS[:4], FACTORS[4:]


def built(path, claims=None, /, **mapping):
    mapping = Mapping(**mapping)
    return import_tables(read_files(path, claims, mapping), mapping)


def ctcore(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def submit(workspace, review, approver=""):
    for field in signing.NEEDED_TO_SUBMIT:
        writing.write(workspace, review.id, field, f"The {field}", "")
    signing.submit(workspace, review.id, approver)


def approve(approver, review, outcome="approved", **options):
    for check in signing.unaccepted_reds(approver, reviews.load(approver, review.id)):
        writing.add(approver, review.id, AcceptedRed(check=check, reason="Understood"))
    decide(approver, review, outcome, **options)
    return reviews.load(approver, review.id)


def decide(approver, review, outcome="approved", seen=None, **options):
    now = reviews.load(approver, review.id)
    declared = "" if approver.actor.verified else independence.declaration(now)
    signing.decide(approver, review.id, outcome, seen or now.pack_hash, declared=declared, **options)


def blank_picture(*_):
    return b'<svg xmlns="http://www.w3.org/2000/svg" width="66" height="27"/>'


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def challengers(rows, claims, exposure, categorical=CATEGORICAL, continuous=CONTINUOUS, family=POISSON):
    response = Frequency()
    response.family = family
    rows = rows.assign(_claims=claims, _exposure=exposure)
    return Challengers.start(TrainingSet(rows, response, ClaimCounts(), (categorical, continuous)))()


def rivals_rates(fitted, policies):
    return {name: rival.predict(policies) for name, rival in fitted.predictors(Frequency()).items()}
