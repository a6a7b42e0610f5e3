import threading
import time

import psutil
import pytest
from distributed import Client, LocalCluster

from ctcore import CredibilityTransformer
from ctcore.models.manual import shards
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import motor_book
from ctcore.recipes import Recipe
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.modelling import assessing, training
from ctcore.workflows.modelling.cluster import Cluster, connected
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace


@pytest.fixture
def cluster():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


@pytest.mark.slow
def test_a_cluster_gives_the_local_result_even_if_a_worker_is_killed(workspace, review, cluster):
    killed = []

    def kill_a_busy_worker():
        with Client(cluster, set_as_default=False) as client:
            while not (busy := [address for address, work in client.processing().items() if work]):
                time.sleep(0.02)
            killed.append(next(nanny.pid for nanny in cluster.workers.values() if nanny.worker_address == busy[0]))
            psutil.Process(killed[0]).kill()

    threading.Thread(target=kill_a_busy_worker, daemon=True).start()
    local, model, portfolio = assessing.subjects(workspace, review)
    task = tasks.ReviewTask(
        portfolio=portfolio.id, recipe=Recipe(members=2, ship="tested"), scheduler=cluster.scheduler_address
    )
    opened = reviews.load(workspace, task.run(workspace, lambda *_: None))
    shared, shared_model, _ = assessing.subjects(workspace, opened)
    assert killed
    assert shared_model.files["model"] == model.files["model"]
    prices = [assessing.scored_of(workspace, r).within("all").rows(["price", "prior_weight"]) for r in (review, opened)]
    assert prices[0].equals(prices[1]) and local.layout == shared.layout


def test_the_manuals_sums_are_the_same_whole_in_shards_and_on_workers(cluster, monkeypatch):
    book, kept = motor_book(6000).assign(code=lambda rows: (rows.index % 200).astype(str)), []

    class Watched(Cluster):
        def persist(self, value):
            kept.append(len(value.totals))
            return super().persist(value)

    def prices(executor=None):
        model = CredibilityTransformer(interactions="none")
        return model.fit(book, "claims", "exposure", ["make", "code"], ["driver_age"], executor=executor).predict(book)

    whole = prices()
    monkeypatch.setattr(shards, "SHARD", 2000)
    with Client(cluster, set_as_default=False) as client:
        assert (prices(Watched(client)) == prices()).all()
    assert len(kept) == 3 and max(kept) == 2000
    assert prices() == pytest.approx(whole, rel=1e-6)


@pytest.mark.slow
def test_workers_fit_a_partitioned_book_as_one_machine_does_even_if_one_is_killed(tmp_path, cluster, monkeypatch):
    monkeypatch.setattr("ctcore.portfolio.dataset.PARTITION", 1500)
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    motor_book(9000).to_parquet(path := tmp_path / "motor.parquet")
    portfolio = portfolios.import_files(
        workspace, path, None, Mapping(exposure="exposure", factors=["driver_age", "make"])
    )
    recipe, killed = Recipe(interactions="none", ship="tested"), []

    def kill_a_worker(step, done, _):
        """By now the workers have cached their partitions, and have the challengers to fit."""
        if step == "Training" and done > 0.1 and not killed:
            killed.append(next(iter(cluster.workers.values())).pid)
            psutil.Process(killed[0]).kill()

    with connected(cluster.scheduler_address) as executor:
        shared = training.train(workspace, portfolio, recipe, "Shared", kill_a_worker, executor)
    local = training.train(workspace, portfolio, recipe, "Local", lambda *_: None)
    assert killed and portfolio.summary.is_partitioned
    assert shared.files == local.files
