"""Ridge logistic regression whose weights may only point the way that physics says."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[np.float64]


def sigmoid(log_odds: ArrayLike) -> Vector:
    return 0.5 + 0.5 * np.tanh(np.asarray(log_odds, np.float64) / 2)


def fit_logistic(
    x: Vector, leak: ArrayLike, weights: Vector, *, signs: ArrayLike = 0, ridge: ArrayLike = 0.01
) -> tuple[Vector, float]:
    """The weights, in the units of the columns of `x`, and the bias.

    `ridge` penalises each standardised weight against the mean loss. A column whose weight would contradict its sign
    (+1, -1, or 0 for either) is dropped.
    """
    weights, target = weights / weights.sum(), np.asarray(leak, np.float64)
    mean = weights @ x
    deviation = np.sqrt(weights @ (x - mean) ** 2)
    kept = np.append(deviation > 1e-9, True)
    scale = np.where(kept[:-1], deviation, 1.0)
    design = np.column_stack([(x - mean) / scale, np.ones(len(x))])
    penalty = np.append(np.broadcast_to(ridge, x.shape[1]), 1e-6)
    while True:
        fitted = np.zeros(design.shape[1])
        fitted[kept] = _newton(design[:, kept], target, weights, penalty[kept])
        agreement = fitted[:-1] * np.asarray(signs)
        if not (agreement < 0).any():
            return fitted[:-1] / scale, float(fitted[-1] - fitted[:-1] @ (mean / scale))
        kept[agreement.argmin()] = False


def _newton(design: Vector, target: Vector, weights: Vector, penalty: Vector) -> Vector:
    fitted = np.zeros(design.shape[1])
    for _ in range(100):
        p = sigmoid(design @ fitted)
        slope = design.T @ (weights * (p - target)) + penalty * fitted
        step = np.linalg.solve((design.T * (weights * p * (1 - p))) @ design + np.diag(penalty), slope)
        size = np.abs(step).max()
        fitted -= step / max(1.0, size)  # Full steps can overshoot when the labels are separable.
        if size < 1e-8:
            break
    return fitted
