"""Running tasks where their partitions lie, and adding up their results."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4

import dask
from dask.core import get_dependencies
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from distributed import Client, Future, as_completed, futures_of

from skonline._solver.progress import Advance

# The results that one task adds up, and so must hold at once.
_FAN_IN = 4


def homes_of(client: Client, blocks: Sequence[Delayed]) -> list[list[str]]:
    """Return the workers that hold each block of a collection, or the one block it is made from."""
    if not (futures := futures_of(blocks[0])):  # All blocks share one graph.
        return [[] for _ in blocks]
    holders, tasks, homes = client.who_has(futures), dict(blocks[0].dask), []
    for block in blocks:
        key = block.key
        while key not in holders and len(sources := get_dependencies(tasks, key) - {key}) == 1:
            (key,) = sources
        homes.append(list(holders.get(key, ())))
    return homes


def _submit(client: Client, tasks: list[Delayed]) -> list[Future]:
    """Like ``client.compute``, which would send every partition's graph in every round."""
    keys = [task.key for task in tasks]
    graph = HighLevelGraph.merge(*(task.dask for task in tasks)).cull(set(keys))
    return client.get(graph, keys, sync=False)


def hold(client: Client, tasks: list[Delayed]) -> tuple[list[list[str]], list[Future]]:
    """Run tasks and keep their results on the cluster; return where those lie, and the results."""
    held = _submit(client, tasks)
    holders = client.who_has(list(as_completed(held, loop=client.loop)))
    return [list(holders.get(result.key, ())) for result in held], held


def _task(name: str, function: Callable[..., Any], *arguments: Any) -> Delayed:
    """Return a call that Dask's dashboard shows under this name."""
    return delayed(function, pure=False)(*arguments, dask_key_name=f"{name}-{uuid4().hex}")


def task_at(home: list[str], name: str, function: Callable[..., Any], *arguments: Any) -> Delayed:
    """Prefer these workers: left to itself, Dask often brings the rows to the model."""
    wishes = {"workers": home, "allow_other_workers": True} if home else {}
    with dask.annotate(**wishes):
        return _task(name, function, *arguments)


def share(client: Client, value: object) -> Future:
    """Put a value on the cluster as a task. If scattered, it would be lost with its worker."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.compute(delayed(value, traverse=False, pure=False))


def _raise_naming(future: Future, number: int) -> None:
    try:
        future.result()
    except Exception as error:
        if type(error) in (ValueError, TypeError):
            raise type(error)(f"In partition {number}: {error}") from error
        error.add_note(f"In partition {number}.")  # Other kinds take other arguments.
        raise


def compute_sum(
    client: Client,
    tasks: dict[int, Delayed],
    name: str,
    add: Callable[..., Any],
    advance: Advance,
) -> Any:
    """Run a task for each partition, by its number, and add the results in a fixed tree."""
    level = list(tasks.values())
    while len(level) > 1:
        groups = (level[k : k + _FAN_IN] for k in range(0, len(level), _FAN_IN))
        level = [_task(name, add, *group) for group in groups]
    *futures, total = _submit(client, [*tasks.values(), level[0]])
    numbers = dict(zip(futures, tasks, strict=True))
    try:
        for future in as_completed(futures, loop=client.loop):
            if future.status != "finished":
                _raise_naming(future, numbers[future])
            if future.key != total.key:
                future.release()  # Its result can go as soon as it is in a sum.
            advance(1)
        return total.result()
    finally:
        for future in (total, *futures):  # Or an error's traceback would keep them running.
            future.release()
