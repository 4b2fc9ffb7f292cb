"""The log loss of log-odds."""

import numpy as np
from scipy.special import expit


def log_loss(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    margins = np.where(positive, scores, -scores)
    return np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0.0)


def fit_intercept(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float:
    """Return the constant of least log loss, with half a row more on either side."""
    total, hits = weights.sum(), (positive * weights).sum()
    mean = (scores * weights).sum() / max(total, 1e-300)
    intercept = np.log((hits + 0.5) / (total - hits + 0.5)) - mean
    for _ in range(20):
        p, prior = expit(scores + intercept), expit(mean + intercept)
        gradient = (p * weights).sum() + prior - hits - 0.5
        hessian = (p * (1 - p) * weights).sum() + prior * (1 - prior)
        step = gradient / max(hessian, abs(gradient), 1e-300)
        intercept -= step
        if abs(step) < 1e-3:
            break
    return float(intercept)
