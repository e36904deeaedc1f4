"""The unit of a site's history: a night on water mains, a day in a plant."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta


@dataclass(frozen=True, slots=True, kw_only=True)
class Period:
    """How recordings are grouped in time, and the words for it."""

    name: str
    start_hour: int  # It bears the date on which it starts.
    always_pressurised: bool  # Mains are, so their leaks never stop. A plant's air is shut off between shifts.
    sensor: str
    shared_noise: str
    weekly_noise: str
    pair_advice: str  # What to do with the two sites that hear a leak best.

    def of(self, time: datetime) -> date:
        return (time - timedelta(hours=self.start_hour)).date()

    def count(self, number: int) -> str:
        return f"1 {self.name}" if number == 1 else f"{number:,} {self.name}s"


NIGHT = Period(
    name="night",
    start_hour=12,
    always_pressurised=True,
    sensor="logger",
    shared_noise="rain",
    weekly_noise="a pump or a timed valve",
    pair_advice="Correlate between",
)
DAY = Period(
    name="day",
    start_hour=0,
    always_pressurised=False,
    sensor="microphone",
    shared_noise="plant-wide noise",
    weekly_noise="the working week",
    pair_advice="Search between",
)
