"""Metadata routing for ``StreamPipeline.partial_fit``."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from skonline.stream._steps import (
    is_stream_pipeline,
    learns_by_chunks,
    named_parts,
    streams_through,
)

# `Pipeline` has a route under each step's name already, for its own methods.
_SUFFIX = " in partial_fit"


def add_routes(router: MetadataRouter, pipeline: Any) -> MetadataRouter:
    """Add a route from ``partial_fit`` to each method that it calls."""
    if not learns_by_chunks(pipeline):
        return router
    if (alias := _own_request(pipeline)) not in (None, False):
        own = MetadataRequest(owner=type(pipeline).__name__)
        own.partial_fit.add_request(param="sample_weight", alias=alias)
        router.add_self_request(own)
    for path, step, is_last, by_default in _leaves(pipeline, "", is_last=True, by_default=False):
        if learns_by_chunks(step):
            methods = ["partial_fit"]
        else:
            methods = ["fit_transform" if not is_last and hasattr(step, "fit_transform") else "fit"]
        mapping = MethodMapping()
        for method in methods if is_last else [*methods, "transform"]:
            mapping.add(caller="partial_fit", callee=method)
        request = get_routing_for_object(step)
        if by_default and isinstance(request, MetadataRequest):
            of_method = request.partial_fit if learns_by_chunks(step) else request.fit
            if of_method.requests.get("sample_weight", False) is None:
                of_method.add_request(param="sample_weight", alias=learns_by_chunks(step))
        router.add(method_mapping=mapping, **{path + _SUFFIX: request})
    return router


def route(pipeline: Any, metadata: dict[str, Any]) -> dict[str, Any]:
    """Return the metadata that the steps have asked for, by path and method."""
    if not metadata:
        return {}
    routed = process_routing(pipeline, "partial_fit", **metadata)
    return {key.removesuffix(_SUFFIX): routed[key] for key in routed if key.endswith(_SUFFIX)}


def _own_request(pipeline: Any) -> Any:
    """Return what ``set_partial_fit_request`` was told of ``sample_weight``."""
    return BaseEstimator.get_metadata_routing(pipeline).partial_fit.requests.get("sample_weight")


def _leaves(
    step: Any, path: str, *, is_last: bool, by_default: bool
) -> Iterator[tuple[str, Any, bool, bool]]:
    """Yield ``(path, step, is_last, by_default)`` for each step that ``partial_fit`` calls.

    `by_default` tells whether a pipeline around the step has requested weights. That request then
    holds for the step, unless it has made its own.
    """
    in_order = is_stream_pipeline(step)
    if not in_order and not streams_through(step):
        yield path, step, is_last, by_default
        return
    by_default = by_default or (in_order and bool(_own_request(step)))
    parts = list(named_parts(step))
    for index, (name, part) in enumerate(parts, start=1):
        last = in_order and is_last and index == len(parts)
        inner = f"{path}__{name}" if path else name
        yield from _leaves(part, inner, is_last=last, by_default=by_default)
