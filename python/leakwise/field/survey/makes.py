"""What each make of logger usually hears, learnt from the fleet."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby, islice

from leakwise.field.survey.nights import Night, middle_night
from leakwise.field.survey.placing import Place
from leakwise.field.survey.usual import Usual
from leakwise.reading.tables import plain

_FEWEST_LOGGERS = 4  # So that one which leaks is not the median.
_FIRST_NIGHTS = 14  # Of each logger. Later leaks then leave the make's baseline as it was.
_LOUD_RISE = 0.66  # In the make's spreads, beyond 3 dB.
_STRONG_DB = 20.0  # Places with no leak differ by 10 dB and more.


class Make:
    """The baseline of one kind of logger, from one typical night of each."""

    def __init__(self, nights: list[Night]) -> None:
        self.usual = Usual(nights)

    def excess_db(self, night: Night) -> float:
        return self.usual.compare([night])[0].excess_db

    def is_exceeded_by(self, night: Night) -> bool:
        return self.usual.compare([night])[0].rise >= _LOUD_RISE

    def is_far_exceeded_by(self, night: Night) -> bool:
        return self.is_exceeded_by(night) and self.excess_db(night) >= _STRONG_DB

    def is_well_over(self, night: Night) -> bool:
        """A loud site that falls so far under its make has lost its logger, not its leak."""
        return self.usual.compare([night])[0].is_fallen


def learn_makes(places: Iterable[Place]) -> dict[str, Make]:
    """By the `plain` spelling of their kind, for the kinds that have enough loggers."""
    typical: dict[str, list[Night]] = defaultdict(list)
    for place in places:
        judged = (night for night in place.nights if night.verdict)
        by_logger = {
            logger: middle_night(list(islice(nights, _FIRST_NIGHTS)))
            for logger, nights in groupby(judged, key=lambda night: night.logger)
        }
        for logger, night in by_logger.items():
            typical[plain(place.kind_of(logger, night.sample_rate))].append(night)
    return {kind: Make(nights) for kind, nights in typical.items() if len(nights) >= _FEWEST_LOGGERS}
