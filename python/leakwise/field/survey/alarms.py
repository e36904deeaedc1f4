"""When a site's alarm is raised, and when it is cleared."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from leakwise._support.errors import LeakwiseError
from leakwise.field.survey.nights import Night

_WEIGHT_OF_NIGHT = {"leak": 1.0, "unsure": -0.3, "no_leak": -0.9}


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """An alarm needs `k` leak nights among the last `n`, and clears after `k` leak-free nights with no leak between."""

    k: int = 3
    n: int = 5
    missing_after: int = 3  # Nights without a usable recording.

    def __post_init__(self) -> None:
        if not (isinstance(self.k, int) and isinstance(self.n, int) and 2 <= self.k <= self.n <= 365):
            raise LeakwiseError(
                f"Cannot ask for {self.k} of the last {self.n} nights. One noisy night is no alarm, "
                "so give whole numbers with 2 <= k <= n <= 365."
            )
        if self.missing_after < 1:
            raise LeakwiseError(f"missing_after={self.missing_after} is too few. Give 1 night or more.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Episode:
    """One leak, from its first night to the first night of the quiet that followed (None while it runs)."""

    since: date
    raised: date
    cleared: date | None = None


def counted_nights(nights: Sequence[Night], loud_nights: set[date]) -> list[Night]:
    """The nights that are evidence. Rain cannot show a leak, but a site that stays quiet through it has none."""
    return [
        night for night in nights if night.verdict and (night.date not in loud_nights or night.verdict == "no_leak")
    ]


def find_episodes(counted: Sequence[Night], policy: Policy) -> list[Episode]:
    episodes = []
    window: deque[bool] = deque(maxlen=policy.n)
    begin, raised = 0, None
    quiet: list[date] = []
    for index, night in enumerate(counted):
        window.append(night.verdict == "leak")
        if night.verdict == "leak":
            quiet.clear()
        elif night.verdict == "no_leak":
            quiet.append(night.date)
        if raised is None and sum(window) >= policy.k:
            raised = night.date
        elif raised and len(quiet) >= policy.k:
            episodes.append(Episode(since=_onset(counted[begin:index], raised), raised=raised, cleared=quiet[0]))
            begin, raised = index + 1, None
            window.clear()
    if raised:
        episodes.append(Episode(since=_onset(counted[begin:], raised), raised=raised))
    return episodes


def _onset(nights: Sequence[Night], raised: date) -> date:
    """The night from which on leak nights most outweigh the rest: an earlier noisy night is not the start."""
    onset, best, total = raised, -float("inf"), 0.0
    for night in reversed(nights):
        total += _WEIGHT_OF_NIGHT[night.verdict or "unsure"]
        if night.verdict == "leak" and night.date <= raised and total > best + 1e-9:
            onset, best = night.date, total
    return onset
