"""A small builder of ONNX graphs, in which arrays and numbers may stand for constants."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

try:
    import onnx
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ImportError("to_onnx needs onnx: pip install 'skonline[onnx]'.") from error

# The first versions with operators on strings and lookups by double: ONNX 1.15, onnxruntime 1.18.
_OPSETS = {"": 20, "ai.onnx.ml": 4}
_IR_VERSION = 9


class Value(str):
    """The name of a tensor in the graph."""


def _type_of(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _tensor(values: Any, name: str | None = None) -> Any:
    array = np.asarray(values)
    return numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array, name)


class Graph:
    """Shapes are given without their first axis, the rows. Strings have the dtype `object`."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._taken: set[str] = set()
        self._numbers = count()

    def _name(self, wish: str = "") -> Value:
        name = wish or f"{self._prefix}_{next(self._numbers)}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return Value(name)

    def input(self, name: str, dtype: Any, *shape: int | str) -> Value:
        """Declare an input. These come first, so that they get the very names asked for."""
        value = self._name(name)
        self._inputs.append(helper.make_tensor_value_info(value, _type_of(dtype), ["rows", *shape]))
        return value

    def output(self, name: str, source: Value, dtype: Any, *shape: int) -> None:
        value = self._name(name)
        self._nodes.append(helper.make_node("Identity", [source], [value]))
        self._outputs.append(
            helper.make_tensor_value_info(value, _type_of(dtype), ["rows", *shape])
        )

    def __call__(self, operator: str, *inputs: Any, n_outputs: int = 1, **attributes: Any) -> Value:
        """Add a node, and return its first output."""
        names = [each if isinstance(each, Value) else self._constant(each) for each in inputs]
        outputs = [self._name() for _ in range(n_outputs)]
        self._nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[0]

    def _constant(self, values: Any) -> Value:
        name = self._name()
        self._constants.append(_tensor(values, name))
        return name

    def cast(self, value: Value, dtype: Any) -> Value:
        return self("Cast", value, to=_type_of(dtype))

    def look_up(self, value: Value, table: dict[Any, Any], default: float) -> Value:
        """Map each string, integer or double through a table that is not empty.

        The results are 64-bit integers, or doubles if `default` is a float.
        """
        keys, dtype = list(table), np.float64 if isinstance(default, float) else np.int64
        return self(
            "LabelEncoder",
            value,
            domain="ai.onnx.ml",
            keys_tensor=_tensor(np.array(keys, object if isinstance(keys[0], str) else None)),
            values_tensor=_tensor(np.array(list(table.values()), dtype)),
            default_tensor=_tensor(np.array([default], dtype)),
        )

    def map_blocks(
        self, body: Callable[["Graph", Value], Value], matrix: Value, block_rows: int
    ) -> Value:
        """Apply `body`, from a matrix of doubles to another, to one block of rows at a time."""
        inner, n_rows = Graph(prefix=self._name()), self("Shape", matrix, end=1)
        block = inner._name()
        result, double = body(inner, block), _type_of(np.float64)
        first, last = (
            [helper.make_tensor_value_info(each, double, None)] for each in (block, result)
        )
        graph = helper.make_graph(inner._nodes, "block", first, last, inner._constants)
        # All blocks have one size, and there is at least one.
        n_filled = self("Max", n_rows, [1])
        size = self("Min", n_filled, [block_rows])
        n_blocks = self("Div", self("Add", n_filled, self("Sub", size, [1])), size)
        n_padded = self("Mul", n_blocks, size)
        padding = self("Concat", [0, 0], self("Sub", n_padded, n_rows), [0], axis=0)
        shape = self("Concat", n_blocks, size, [-1], axis=0)
        blocks = self("Reshape", self("Pad", matrix, padding), shape)
        results = self("Scan", blocks, body=graph, num_scan_inputs=1)
        return self("Slice", self("Flatten", results, axis=2), [0], n_rows)

    def model(self, name: str, version: str) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)
        domains = sorted({node.domain for node in self._nodes})
        return helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
            ir_version=_IR_VERSION,
            producer_name="skonline",
            producer_version=version,
        )
