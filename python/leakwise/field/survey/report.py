"""A survey as one page that needs no network."""

import base64
import hashlib
from collections import defaultdict
from functools import partial
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from leakwise import __version__
from leakwise._support.pictures import LEAK_COLOUR, NO_LEAK_COLOUR, UNSURE_COLOUR
from leakwise._support.text import printable
from leakwise.field.survey.charts import nights_chart, site_map, spectrum_chart
from leakwise.field.survey.clips import Sounds
from leakwise.field.survey.nights import Night
from leakwise.field.survey.outcome import Survey
from leakwise.field.survey.placing import Unmatched
from leakwise.field.survey.site import Site

GENERATOR = "leakwise survey"
# Together these keep the page under 20 MB.
MAX_CLIPS = 40
_MAX_SITES, _MAX_LINES, _MAX_NIGHTS = 1500, 200, 60
_MIN_NIGHTS = 14


class Clip(NamedTuple):
    night: Night
    wav_base64: str = ""  # Empty if the recording could not be opened.
    slowing: int = 1


def render_report(survey: Survey, sounds: Sounds, clips: int) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_spell_out_controls,
    )
    style, script = (
        files(__package__).joinpath("page", name).read_text("utf-8") for name in ("style.css", "script.js")
    )
    shown = survey.sites[:_MAX_SITES]
    first = min(site.nights[0].date for site in survey.sites if site.nights)
    nights = min(max((survey.as_of - first).days + 1, _MIN_NIGHTS), _MAX_NIGHTS)
    return environment.get_template("report.html.jinja").render(
        survey=survey,
        period=survey.period,
        sites=shown,
        max_lines=_MAX_LINES,
        clips={site.rank: _clip(site, sounds) for site in shown[:clips]},
        map=site_map(shown),
        columns=_filter_columns(survey, shown),
        unmatched=_grouped(survey.unmatched),
        nights_chart=partial(nights_chart, last=survey.as_of, count=nights),
        spectrum_chart=spectrum_chart,
        colours={"leak": LEAK_COLOUR, "no-leak": NO_LEAK_COLOUR, "unsure": UNSURE_COLOUR},
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        generator=GENERATOR,
        version=__version__,
    )


def _spell_out_controls(value: object) -> object:
    return printable(value) if type(value) is str else value  # Markup is a subclass, and is ours.


def _clip(site: Site, sounds: Sounds) -> Clip | None:
    """Of the night that best shows why the site has its rank."""
    judged = [night for night in site.nights if night.verdict]
    raised = [night for night in site.recent if night.level == "raised"]
    for night in (raised or site.recent or judged)[-1:]:
        sound = sounds.load(night.path)
        return Clip(night, base64.b64encode(sound.clip()).decode(), sound.slowing) if sound else Clip(night)
    return None


def _filter_columns(survey: Survey, sites: list[Site]) -> list[tuple[str, list[str]]]:
    """Each column of the sites table that can be filtered on, with its cell for every site shown."""
    columns = [(heading, [site.extra.get(heading, "") for site in sites]) for heading in survey.extra_columns]
    return [*columns, ("Kind", [site.kind for site in sites]), ("Logger", [site.logger for site in sites])]


def _grouped(unmatched: list[Unmatched]) -> list[list[Unmatched]]:
    """One group for each logger and cause, since a logger that the table lacks has a file every night."""
    groups = defaultdict(list)
    for each in unmatched:
        groups[each.what, each.logger if each.what == "file" else each.name, each.reason].append(each)
    return list(groups.values())
