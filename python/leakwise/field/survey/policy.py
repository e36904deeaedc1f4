"""How many nights an alarm needs."""

from dataclasses import dataclass

from leakwise._support.errors import LeakwiseError


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """How many nights it takes to raise an alarm, to clear it, and to list a logger as missing.

    Attributes
    ----------
    k, n : int
        An alarm needs `k` raised nights among the last `n`, and clears after `k` usual ones.
    missing_after : int
        Nights without a usable recording.

    Examples
    --------
    >>> Policy()
    Policy(k=3, n=5, missing_after=3)
    """

    k: int = 3
    n: int = 5
    missing_after: int = 3

    def __post_init__(self) -> None:
        if not (isinstance(self.k, int) and isinstance(self.n, int) and 2 <= self.k <= self.n <= 365):
            raise LeakwiseError(
                f"Cannot ask for {self.k} of the last {self.n} nights. One noisy night is no alarm, "
                "so give whole numbers with 2 <= k <= n <= 365."
            )
        if self.missing_after < 1:
            raise LeakwiseError(f"missing_after={self.missing_after} is too few. Give 1 night or more.")
