"""Dask, as an executor."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any

from ctcore.errors import InputError


class Cluster(Executor):
    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **named: Any) -> "Future[Any]":
        future: Future[Any] = self._executor.submit(work, *arguments, **named)
        return future

    def persist(self, value: Any) -> Any:
        """Put a value on the cluster. As a task's result, unlike a scattered one, it survives a worker's death."""
        return self._client.submit(_itself, value, pure=False)


def _itself(value: Any) -> Any:
    return value


@contextmanager
def connected(scheduler: str | None) -> Iterator[Executor | None]:
    """Give Dask's executor, if a scheduler's address is given."""
    if not scheduler:
        yield None
        return
    try:
        import dask
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("A scheduler needs Dask. Install ctcore with its dask extra.") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answered at {scheduler}.") from error
    # The network's sample is sent with its task on purpose, and Dask would warn of that.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        try:
            yield Cluster(client)
        except KilledWorker as error:
            raise InputError("Several Dask workers died on the same task. They may need more memory.") from error
