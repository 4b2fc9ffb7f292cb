"""The scores of a linear model. The graph holds only the columns that have a weight."""

import numpy as np

from skonline._estimators.compact import CompactClassifier
from skonline.export._graph import Graph, Value


def dense_scores(g: Graph, model: CompactClassifier) -> Value:
    X = g.input("X", np.float64, model.n_features_in_)
    columns, weights = model.columns_.astype(np.int64), model._weights[1:]
    if not len(columns):  # Not every runtime multiplies empty matrices.
        columns, weights = np.zeros(1, np.int64), np.zeros_like(model._weights)
    if len(columns) < model.n_features_in_:
        X = g("Gather", X, columns, axis=1)
    return g("Add", g("MatMul", X, weights), model.intercept_)


def sparse_scores(g: Graph, model: CompactClassifier) -> Value:
    columns, values = g.input("columns", np.int64, "entries"), g.input("values", float, "entries")
    weights = model._weights.copy()
    weights[0] = 0.0  # In the intercept's place, for every column without a weight.
    place_of = {column: place for place, column in enumerate(model.columns_.tolist(), start=1)}
    places = g.look_up(columns, place_of or {0: 0}, default=0)
    products = g("Mul", g("Gather", weights, places), g("Unsqueeze", values, [2]))
    return g("Add", g("ReduceSum", products, [1], keepdims=0), model.intercept_)
