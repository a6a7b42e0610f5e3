"""How a long fit tells its caller where it has got to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

# Is given the share of the work done and the validation deviance by epoch so far. It may raise to stop the fit.
Progress = Callable[[float, list[float]], None]


@contextmanager
def or_progress_bar(progress: Progress | None, label: str) -> Iterator[Progress]:
    """Yield the caller's own callback, or else a bar that appears once a fit has taken a few seconds."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} to go"
    with tqdm(total=1000, desc=label, delay=3, leave=False, bar_format=layout, disable=bool(progress)) as bar:

        def advance(share: float, _: list[float]) -> None:
            bar.update(int(1000 * share) - bar.n)

        yield progress or advance
