"""The public interface may grow, but every call that worked must go on working."""

import ast
import json

import pytest
from public_api import SNAPSHOT, public_api


def parse(signature):
    """Return the positional names, each name's default (None if required), and any * or **."""
    found = ast.parse(f"def f{signature}: ...").body[0].args
    positional = [argument.arg for argument in (*found.posonlyargs, *found.args)]
    defaults = dict.fromkeys(positional)
    defaults.update(zip(positional[::-1], found.defaults[::-1], strict=False))
    defaults.update(zip((a.arg for a in found.kwonlyargs), found.kw_defaults, strict=True))
    stars = {star for star, taken in (("*", found.vararg), ("**", found.kwarg)) if taken}
    return positional, {name: d and ast.unparse(d) for name, d in defaults.items()}, stars


def is_compatible(old, new):
    if "attribute" in (old, new):
        return old == new
    (old_order, old_defaults, old_stars), (order, defaults, stars) = parse(old), parse(new)
    added = defaults.keys() - old_defaults.keys()
    return (
        order[: len(old_order)] == old_order
        and all(
            name in defaults and d in (None, defaults[name]) for name, d in old_defaults.items()
        )
        and all(defaults[name] is not None for name in added)
        and stars >= old_stars
    )


@pytest.mark.parametrize(
    ("new", "compatible"),
    [
        ("(X, y=1, *, a=2, **rest)", True),
        ("(X=0, y=1, z=3, *, b=4, a=2, **rest)", True),
        ("(X, z=3, y=1, *, a=2, **rest)", False),
        ("(X, *, y=1, a=2, **rest)", False),
        ("(X, y=1, *, a=3, **rest)", False),
        ("(X, y, *, a=2, **rest)", False),
        ("(X, y=1, **rest)", False),
        ("(X, y=1, *, a=2, b, **rest)", False),
        ("(X, y=1, *, a=2)", False),
        ("attribute", False),
    ],
)
def test_what_counts_as_a_break(new, compatible):
    assert is_compatible("(X, y=1, *, a=2, **rest)", new) == compatible


def test_nothing_public_is_removed_or_changed():
    snapshot, today = json.loads(SNAPSHOT.read_text()), public_api()
    assert sorted(snapshot.keys() - today.keys()) == []
    changes = {name: (old, today[name]) for name, old in snapshot.items()}
    assert {name: change for name, change in changes.items() if not is_compatible(*change)} == {}
