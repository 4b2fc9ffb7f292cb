"""The progress bar behind every ``verbose`` argument."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

# It is called with each amount of work done.
Advance = Callable[[int], object]

_SILENT: AbstractContextManager[Advance] = nullcontext(lambda done: None)


def progress(
    verbose: int, description: str, total: int | None, unit: str = "rows"
) -> AbstractContextManager[Advance]:
    """Return a context that gives a function to call with each amount of work done."""
    return _bar(description, total, unit) if verbose else _SILENT


@contextmanager
def _bar(description: str, total: int | None, unit: str) -> Iterator[Advance]:
    from tqdm.auto import tqdm  # Slow to import, and most calls are silent.

    with tqdm(desc=description, total=total, unit=f" {unit}", unit_scale=unit == "rows") as bar:
        yield bar.update
