"""From a fleet's readings to its survey."""

import os
from collections import Counter
from collections.abc import Iterator
from datetime import date, time, timedelta
from functools import cache

from leakwise._support.errors import LeakwiseError
from leakwise.field.survey.findings import Visit
from leakwise.field.survey.incidents import find_incidents
from leakwise.field.survey.nights import last_night, summarise_nights
from leakwise.field.survey.outcome import Survey
from leakwise.field.survey.periods import DAY, NIGHT, Period
from leakwise.field.survey.placing import Place, place_findings, place_readings
from leakwise.field.survey.policy import Policy
from leakwise.field.survey.ranking import Assessment, Fleet, assess, change_between, in_order, survey_fleet
from leakwise.field.survey.readings import Reading
from leakwise.field.survey.reasons import explain
from leakwise.field.survey.site_table import SiteTable
from leakwise.field.survey.usual import Usual

_ONE_DAY = timedelta(days=1)


def rank_fleet(
    readings: list[Reading], table: SiteTable | None, visits: list[Visit], policy: Policy, as_of: date | None
) -> Survey:
    _check_placeable(readings)
    period = _period(readings)
    if as_of:
        readings = [each for each in readings if not (each.time and period.of(each.time) > as_of)]
        visits = [each for each in visits if each.date <= as_of + _ONE_DAY]  # The morning after.
    places, unmatched = place_readings(readings, table.stays if table else None, period)
    for place in places:
        place.nights = summarise_nights(place.readings, period)
    if not any(place.nights for place in places):
        raise LeakwiseError(f"No recording is from the {period.name} of {as_of} or before. Give a later date.")
    as_of = as_of or last_night([place.nights for place in places])
    unmatched += place_findings(visits, places)

    places = [place for place in places if _is_due(place, as_of)]
    fleet = survey_fleet(places, as_of, policy, period)
    assessments = list(_assess_with_changes(places, fleet))
    sites = in_order([each.site for each in assessments])
    incidents = find_incidents(sites)
    for each in assessments:
        each.site.reasons = explain(each, fleet)
        for heard in each.history.heard:
            heard.night.level = heard.level
            heard.night.excess_db = round(heard.comparison.excess_db, 1) + 0.0  # Adding 0 turns -0.0 into 0.0.

    models = tuple(sorted({each.model for each in readings} - {""}))
    return Survey(
        sites=sites,
        as_of=as_of,
        policy=policy,
        period=period,
        incidents=incidents,
        loud_nights=fleet.rainy,
        unmatched=unmatched,
        recordings=len(readings),
        unused=sum(not (each.verdict and each.origin.name) for each in readings),
        models=models,
        notes=(*_table_notes(table, places), *_notes(readings, places, models, policy, period)),
        extra_columns=table.extra_columns if table else (),
    )


def _period(readings: list[Reading]) -> Period:
    judged = [each for each in readings if each.verdict]
    return DAY if 2 * sum(each.is_ultrasonic for each in judged) > len(judged) else NIGHT


def _is_due(place: Place, as_of: date) -> bool:
    """A site whose logger is yet to be installed is not missing."""
    return bool(place.nights) or any(stay.start.date() <= as_of for stay in place.stays)


def _assess_with_changes(places: list[Place], fleet: Fleet) -> Iterator[Assessment]:
    """A change is against what a survey on the night before would have said, so no state is kept between runs."""
    day = fleet.as_of - _ONE_DAY
    earlier = {place: then for place in places if _is_due(then := place.until(day), day)}
    fleet_before = survey_fleet(list(earlier.values()), day, fleet.policy, fleet.period)
    for place in places:
        learn = cache(Usual)  # The two histories share nearly all their baselines.
        before = assess(earlier[place], fleet_before, learn).site if place in earlier else None
        now = assess(place, fleet, learn)
        now.site.change = change_between(before, now.site)
        yield now


def _check_placeable(readings: list[Reading]) -> None:
    if not readings:
        raise LeakwiseError("There is nothing to survey. Name recordings, or a table of their results.")
    first = readings[0]
    if not any(each.time for each in readings):
        if first.message and not any(each.verdict for each in readings):
            raise LeakwiseError(
                f"Nothing could be read as a recording or a table of results. {first.path}: {first.message}"
            )
        raise LeakwiseError(
            f"No recording has a time in its metadata, its name or its folder ({first.path}, for one). "
            "Say how the names spell it, as in --time-pattern '%d-%m-%Y_%H%M' (time_pattern=)."
        )
    if not any(each.origin.name for each in readings):
        raise LeakwiseError(f"No path fits the logger pattern ({first.path}, for one). Check the pattern.")


def _table_notes(table: SiteTable | None, places: list[Place]) -> Iterator[str]:
    if table is None:
        return
    if not any(place.stays and place.readings for place in places):
        yield "No recording matches the sites table. Head its column of ids 'logger', or give --logger-pattern."
    yield from table.notes


def _notes(
    readings: list[Reading], places: list[Place], models: tuple[str, ...], policy: Policy, period: Period
) -> Iterator[str]:
    if max(len(place.nights) for place in places) < policy.k:
        yield f"No site has the {period.count(policy.k)} that an alarm needs, so none could be raised."
    single = [place for place in places if len(place.nights) == 1]
    if 2 * len(single) > len(places) and len({place.nights[0].date for place in single}) >= policy.k:
        yield (
            f"Most sites, such as {single[0].name}, have one {period.name} each. If their names only count the files, "
            "say where the logger's id is, as in --logger-pattern '{logger}/*'."
        )
    if all(os.path.basename(each.path).startswith("simulated") for each in readings):
        yield "These recordings are simulated."
    if len(models) > 1:
        yield "The results come from more than one model, whose verdicts may not be comparable."
    if left_out := [each for each in readings if not each.origin.name]:
        leaks = sum(each.verdict == "leak" for each in left_out)
        yield f"Recordings with no time or no logger were left out: {len(left_out):,}, with {leaks:,} judged to leak."
    if doubled := [place.name for place in places if _records_twice_at_once(place)]:
        yield (
            f"{len(doubled):,} logger(s), such as {doubled[0]}, made two recordings at one instant. If those are "
            "different loggers, the quieter hides the other: tell them apart with --logger-pattern."
        )
    messages = Counter(each.message for each in readings if each.verdict)
    for message, count in messages.most_common(1):
        if message and 2 * count > messages.total():
            yield f"Of most recordings: {message}"


def _records_twice_at_once(place: Place) -> bool:
    times = Counter(each.time for each in place.readings if each.time and each.time.time() != time.min)
    return len(times) < times.total()
