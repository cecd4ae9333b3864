"""How far apart two samples are, from their counts in the same bins."""

import numpy as np


def divergences(before: np.ndarray, after: np.ndarray) -> dict[str, float]:
    """PSI, KL (of `after` from `before`) and Jensen-Shannon, in nats.

    PSI and KL are infinite where only one sample has rows, so there the other counts as having half a row, or a
    hundredth of the first's share if that is less.
    """
    used = before + after > 0
    old, new = before[used] / before.sum(), after[used] / after.sum()
    middle = (old + new) / 2
    js = (_kl(old, middle) + _kl(new, middle)) / 2
    old, new = _filled(old, new, before.sum()), _filled(new, old, after.sum())
    return {"psi": _kl(new, old) + _kl(old, new), "kl": _kl(new, old), "js": js}


def binned_ks(before: np.ndarray, after: np.ndarray) -> float | None:
    """The widest gap between the two distribution functions, at the edges of the bins."""
    if not (before.sum() and after.sum()):
        return None
    return float(np.abs(np.cumsum(before) / before.sum() - np.cumsum(after) / after.sum()).max())


def _filled(shares: np.ndarray, other: np.ndarray, rows: int) -> np.ndarray:
    filled = np.where(shares > 0, shares, np.minimum(0.5 / rows, other / 100))
    return filled / filled.sum()


def _kl(p: np.ndarray, q: np.ndarray) -> float:
    return float(p[p > 0] @ np.log(p[p > 0] / q[p > 0]))
