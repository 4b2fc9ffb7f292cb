"""A full covariance over the first slots, the *block*, and a diagonal one over the rest."""

from typing import Any, NamedTuple

import numpy as np

from ...jit.simd import Lanes, load, store
from ..data.tiles import Tile, between
from .diagonal import Diagonal
from .full import Full
from .interface import Move, add_whitened, inflate, margin_variance, update, whiten


class Block(NamedTuple):
    """The two parts, of which the full one has the intercept.

    `outside` is a lane array of shape (1, n_packs, 8). It passes the diagonal's part of xᵀΣx from
    `margin_variance` to `update`.
    """

    full: Full
    diagonal: Diagonal
    outside: np.ndarray


@margin_variance.register(Block)
def _margin_variance(block: Block, pack: int, tile: Tile, row: int) -> Lanes:
    outside = margin_variance(block.diagonal, pack, between(tile, tile.starts, tile.splits), row)
    store(block.outside, 0, pack, outside)
    return outside + margin_variance(block.full, pack, between(tile, tile.splits, tile.stops), row)


@update.register(Block)
def _update(block: Block, pack: int, tile: Tile, row: int, curvature: Lanes, move: Move) -> None:
    # The variance from outside the block is noise on the row, which the block then trusts less.
    inside = curvature / (1.0 + curvature * load(block.outside, 0, pack))
    update(block.full, pack, between(tile, tile.splits, tile.stops), row, inside, move)
    update(block.diagonal, pack, between(tile, tile.starts, tile.splits), row, curvature, move)


@inflate.register(Block)
def _inflate(block: Block, pack: int, variance: Lanes) -> None:
    inflate(block.full, pack, variance)


@whiten.register(Block)
def _whiten(block: Block, learner: int, tile: Tile, row: int, batch: Any, entry: int) -> int:
    entry = whiten(block.full, learner, between(tile, tile.splits, tile.stops), row, batch, entry)
    return whiten(
        block.diagonal, learner, between(tile, tile.starts, tile.splits), row, batch, entry
    )


@add_whitened.register(Block)
def _add_whitened(block: Block, learner: int, mean: np.ndarray, j: int, v: float) -> None:
    if j < block.full.scale.shape[1]:
        add_whitened(block.full, learner, mean, j, v)
    else:
        add_whitened(block.diagonal, learner, mean, j, v)
