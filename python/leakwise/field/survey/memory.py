"""The nights from which a site's baseline is learnt."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from datetime import date

from leakwise.field.survey.nights import Night
from leakwise.field.survey.usual import FEWEST_NIGHTS, Comparison, Usual

MOST_NIGHTS = 90  # A baseline follows the seasons, but not a leak that takes weeks to grow.

Learn = Callable[[tuple[Night, ...]], Usual]  # `Usual`, behind a cache.


class Memory:
    """One logger's usual nights at one site. `first_nights` stand in until there are enough."""

    def __init__(self, first_nights: Sequence[Night], learn: Learn) -> None:
        self._nights: list[Night] = []
        self._first_nights, self._learn = tuple(first_nights), learn
        self._ahead: deque[Comparison] = deque()

    def add(self, nights: Sequence[Night]) -> None:
        self._nights = [*self._nights, *nights][-MOST_NIGHTS:]

    def forget_since(self, day: date) -> None:
        self._nights = [night for night in self._nights if night.date < day]
        self.look_again()

    def look_again(self) -> None:
        """Have the next night compared with a baseline of all that is now remembered."""
        self._ahead.clear()

    def usual(self, leaving_out: Collection[Night]) -> Usual:
        nights = tuple(night for night in self._nights if night not in leaving_out)
        return self._learn(nights if len(nights) >= FEWEST_NIGHTS else self._first_nights)

    def has_compared(self) -> bool:
        return bool(self._ahead)

    def compare_ahead(self, nights: Sequence[Night], leaving_out: Collection[Night]) -> None:
        """Learning is the slow step, so one baseline serves until the memory could have grown by half."""
        reach = max(len(self._nights) // 2, FEWEST_NIGHTS)
        self._ahead.extend(self.usual(leaving_out).compare(nights[:reach]))

    def next_comparison(self) -> Comparison:
        return self._ahead.popleft()
