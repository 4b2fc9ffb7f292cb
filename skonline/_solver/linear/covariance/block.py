"""A full covariance over the first slots, the *block*, and a diagonal one over the rest."""

from typing import Any, NamedTuple

import numpy as np

from ...jit.simd import Lanes, load, store
from ..data.tiles import Tile, in_block, outside_block
from .diagonal import Diagonal
from .full import Full
from .interface import Move, add_whitened, inflate, margin_variance, update, whiten


class Block(NamedTuple):
    full: Full  # It has the intercept.
    diagonal: Diagonal
    outside: np.ndarray  # lane array of one row: the diagonal's part of the last margin variance


@margin_variance.register(Block)
def _margin_variance(block: Block, pack: int, tile: Tile, row: int) -> Lanes:
    outside = margin_variance(block.diagonal, pack, outside_block(tile), row)
    store(block.outside, 0, pack, outside)
    return outside + margin_variance(block.full, pack, in_block(tile), row)


@update.register(Block)
def _update(block: Block, pack: int, tile: Tile, row: int, curvature: Lanes, move: Move) -> None:
    # To the block, what is unsure outside it is noise on the row.
    inside = curvature / (1.0 + curvature * load(block.outside, 0, pack))
    update(block.full, pack, in_block(tile), row, inside, move)
    update(block.diagonal, pack, outside_block(tile), row, curvature, move)


@inflate.register(Block)
def _inflate(block: Block, pack: int, variance: Lanes) -> None:
    inflate(block.full, pack, variance)


@whiten.register(Block)
def _whiten(block: Block, learner: int, tile: Tile, row: int, batch: Any, entry: int) -> int:
    entry = whiten(block.full, learner, in_block(tile), row, batch, entry)
    return whiten(block.diagonal, learner, outside_block(tile), row, batch, entry)


@add_whitened.register(Block)
def _add_whitened(block: Block, learner: int, mean: np.ndarray, j: int, v: float) -> None:
    if j < block.full.scale.shape[1]:
        add_whitened(block.full, learner, mean, j, v)
    else:
        add_whitened(block.diagonal, learner, mean, j, v)
