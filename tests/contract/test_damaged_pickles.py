"""A damaged pickle is refused on loading, wherever the damage lies."""

import copy
import pickle

import numpy as np
import pytest
from contract_cases import every_learner, started


def leaves(value, path=()):
    """Yield the path to each array, number and text of a state, with its value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[key], (*path, key))
    elif isinstance(value, np.ndarray | int | float | str):
        yield path, value


def damaged(value):
    """Return another value of the same type: for an array, with one bit flipped."""
    if not isinstance(value, np.ndarray):
        return value + "?" if isinstance(value, str) else type(value)(not value)
    if value.dtype.hasobject or not value.size:
        return np.append(value, 0)
    flipped = np.array(value, order="C")
    flipped.reshape(-1).view(np.uint8)[flipped.nbytes // 2] ^= 1
    return flipped


def holder_of(state, path):
    for key in path[:-1]:
        state = state[key]
    return state


def load(model, state):
    type(model).__new__(type(model)).__setstate__(state)


@every_learner
@pytest.mark.parametrize("compact", [False, True], ids=["whole", "compact"])
def test_any_changed_or_lost_value_is_refused(case, compact):
    model = started(case, *case.data())
    model = model.compact() if compact else model
    sound = pickle.loads(pickle.dumps(model.__getstate__()))
    load(model, copy.deepcopy(sound))
    for path, value in leaves(sound):
        changed, lost = copy.deepcopy(sound), copy.deepcopy(sound)
        holder_of(changed, path)[path[-1]] = damaged(value)
        del holder_of(lost, path)[path[-1]]
        for state in (changed, lost):
            with pytest.raises(ValueError, match="damaged"):
                load(model, state)


@every_learner
def test_a_flipped_bit_in_the_file_is_refused(case):
    model = started(case, *case.data())
    content = pickle.dumps(model)
    arrays = [v for _, v in leaves(model.__getstate__()) if isinstance(v, np.ndarray)]
    largest = max(arrays, key=lambda array: len(array.tobytes().strip(b"\0"))).tobytes("A")
    largest = largest.strip(b"\0")  # Zeros at its ends could match the bytes around it.
    start = content.index(largest)
    for position in np.linspace(start, start + len(largest) - 1, 8, dtype=int):
        flipped = bytearray(content)
        flipped[position] ^= 0x40
        with pytest.raises(ValueError, match="damaged"):
            pickle.loads(flipped)
