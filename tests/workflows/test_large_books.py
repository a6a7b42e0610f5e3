"""A partitioned book is imported on a cluster, backed up, re-rated and priced as a small one is."""

from concurrent.futures import Executor
from functools import partial

import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from helpers import ctcore
from partitioning import assert_alike, partitioned
from streamlit.testing.v1 import AppTest

from ctcore.demo import extracts, live_tariff
from ctcore.errors import InputError
from ctcore.parallel import mapped
from ctcore.portfolio.dataset import Partition
from ctcore.portfolio.mapping import Mapping
from ctcore.workflows.data import portfolios, rerating
from ctcore.workflows.modelling import adopting, cluster
from ctcore.workspace import backups
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace

PREPARER = Actor(name="Preparer")


class Unlucky(Executor):
    """A cluster that loses the worker which has just been given a partition to import."""

    def __init__(self, executor, running):
        self.executor, self.running, self.killed = executor, running, []

    def submit(self, work, *arguments):
        future = self.executor.submit(work, *arguments)
        if "_import_partition" in repr(work) and arguments[0][0] == 2 and not self.killed:
            self.killed.append(next(iter(self.running.workers.values())).pid)
            psutil.Process(self.killed[0]).kill()
        return future


@pytest.mark.slow
def test_a_cluster_stores_the_same_bytes_even_if_a_worker_is_killed(tmp_path, book):
    book.head(3000).to_parquet(tmp_path / "book.parquet", row_group_size=500)
    workspace = Workspace(tmp_path / "workspace", PREPARER)
    imported = partial(
        portfolios.import_files, workspace, tmp_path / "book.parquet", None, Mapping(exposure="exposure")
    )
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        partitioned(1000),
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as running,
        cluster.connected(running.scheduler_address) as executor,
    ):
        unlucky = Unlucky(executor, running)
        here, there = imported(), imported(executor=unlucky)
        with pytest.raises(InputError, match=r"A worker cannot see .* shared storage"):
            list(mapped(Partition.read, [Partition(0, 1, 0, tmp_path / "not-mounted")], executor))
    assert unlucky.killed and len(here.summary.partition_rows) == 3 and (there.id, there.files) == (here.id, here.files)
    assert not list(workspace.folder.glob("scratch-*"))
    backups.back_up(workspace, tmp_path / "backup.zip")
    backups.restore(tmp_path / "backup.zip", tmp_path / "restored", PREPARER)
    restored = Workspace(tmp_path / "restored", PREPARER)
    assert len(restored.dataset(restored.get(Portfolio, here.id)).whole()) == 3000


@pytest.mark.slow
def test_a_tariff_is_adopted_on_partitions_and_re_rates_them_as_it_does_a_small_book(tmp_path):
    workspace, mapping = Workspace(tmp_path / "workspace", PREPARER), extracts.write_extract(tmp_path, 4000, 2023, 2024)
    (tmp_path / "Live.xlsx").write_bytes(live_tariff.workbook())
    options = adopting.AdoptionOptions(gives="premium", learned_from="other-data", tariff_is="in-force")

    def rerated():
        book = portfolios.import_files(workspace, tmp_path / "policies.parquet", tmp_path / "claims.parquet", mapping)
        live = adopting.store(workspace, adopting.examine(workspace, tmp_path / "Live.xlsx", book, options))
        return workspace.dataset(rerating.rerate(workspace, book, live, live))

    whole = rerated()
    with partitioned(2100):
        split = rerated()
    assert whole.summary.in_force.reconciliation.by_period
    assert_alike(whole, split)


def test_quotes_are_priced_in_chunks_in_their_own_order_and_written_whole_or_not_at_all(workspace, fresh, tmp_path):
    quotes, out = fresh.head(1300), tmp_path / "prices.csv"
    command = "price", workspace.records(Model)[0].id, tmp_path / "quotes.parquet", "--out", out
    command += "--workspace", workspace.folder
    quotes.to_parquet(tmp_path / "quotes.parquet")
    told, whole = ctcore(*command).output, pd.read_csv(out)
    with partitioned(500), pytest.MonkeyPatch.context() as patch:
        patch.setattr("ctcore.workflows.pricing.quoting.MOST_QUOTES", 100)
        assert ctcore(*command).output == told and "1,300 prices" in told
        pd.testing.assert_frame_equal(pd.read_csv(out), whole, rtol=1e-5)
        written, entries = out.read_bytes(), len(workspace.entries())
        ages = quotes["driver_age"].astype("str").mask(quotes.index == 1200, "old")
        quotes.assign(driver_age=ages).to_parquet(tmp_path / "quotes.parquet")
        assert "first in row 1201 (old)" in ctcore(*command).output
    assert out.read_bytes() == written and len(workspace.entries()) == entries


def import_page(folder):
    from ctcore.ui.importing.importer import importer
    from ctcore.workspace.identity import Actor
    from ctcore.workspace.store import Workspace

    importer(Workspace(folder, Actor(name="Preparer")))


def test_the_page_imports_a_large_upload_by_partitions(tmp_path, book):
    content = book.head(1000)[["policy_id", "exposure", "claims", "region"]].to_csv(index=False).encode()
    page = AppTest.from_function(import_page, args=(tmp_path / "workspace",), default_timeout=120).run()
    with partitioned(500):
        page.file_uploader[0].set_value(("book.csv", content, "text/csv")).run()
        for label in ("Work out the totals", "Import"):
            next(button for button in page.button if button.label == label).click().run()
    (portfolio,) = Workspace(tmp_path / "workspace", PREPARER).records(Portfolio)
    assert not page.exception and len(portfolio.summary.partition_rows) == 2
    assert not list((tmp_path / "workspace").glob("scratch-*"))
