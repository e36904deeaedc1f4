"""A survey as one page that needs no network."""

import base64
import hashlib
import math
from collections.abc import Iterator
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

import numpy as np

from leakwise import __version__
from leakwise._support.pictures import LEAK_COLOUR, NO_LEAK_COLOUR, UNSURE_COLOUR
from leakwise.field.survey.charts import nights_chart, spectrum_chart
from leakwise.field.survey.markup import tag
from leakwise.field.survey.nights import Night, levels
from leakwise.field.survey.outcome import Survey
from leakwise.field.survey.ranking import Site
from leakwise.field.survey.sounds import Sounds

GENERATOR = "leakwise survey"
# Together these keep the page under 20 MB.
MAX_CLIPS = 40
_MAX_SITES, _MAX_UNMATCHED, _MAX_NIGHTS = 1500, 200, 60

_MIN_NIGHTS = 14
_OPEN_SITES = 3
_LEGEND = {
    "leak": "leak",
    "unsure": "unsure",
    "no_leak": "no leak",
    "dead": "no usable sound",
    "absent": "no recording",
    "loud": "loud across the fleet",
}


def render_report(survey: Survey, sounds: Sounds, clips: int) -> str:
    style, script = (files(__package__).joinpath(f"report.{kind}").read_text("utf-8") for kind in ("css", "js"))
    colours = f":root {{ --leak: {LEAK_COLOUR}; --no_leak: {NO_LEAK_COLOUR}; --unsure: {UNSURE_COLOUR}; }}\n"
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    allowed = f"default-src 'none'; style-src 'unsafe-inline'; media-src data:; script-src 'sha256-{digest}'"
    title = f"Leak survey, night of {survey.as_of}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Element("meta", name="generator", content=GENERATOR),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=allowed),
        tag("title", title),
        tag("style", colours + style),
    )
    body = tag(
        "body",
        tag("h1", title),
        *_overview(survey),
        tag("main", *_sites(survey, sounds, clips)),
        *_unmatched(survey),
        _method(survey),
        tag("script", script),
    )
    return "<!doctype html>\n" + tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")


def _overview(survey: Survey) -> Iterator[Element]:
    unused = f" ({survey.unused:,} could not be used)" if survey.unused else ""
    yield tag("p", f"{len(survey.sites):,} sites and {survey.recordings:,} recordings{unused}. Most urgent first.")
    notes = list(survey.notes)
    if len(survey.sites) > _MAX_SITES:
        notes.append(f"This page shows the {_MAX_SITES:,} most urgent sites. All are in sites.csv.")
    yield from (tag("p", note, class_="note") for note in notes)
    if survey.unmatched:
        yield tag(
            "p", tag("a", f"Unmatched files and sites: {len(survey.unmatched):,}", href="#unmatched"), class_="note"
        )
    buttons = [
        tag("button", f"{count:,} {status}", class_=f"status is-{status}", value=status, aria_pressed="false")
        for status, count in survey.counts.items()
    ]
    yield tag("nav", *buttons, tag("input", type="search", placeholder="Find a site or logger", aria_label="Find"))
    keys = (tag("span", tag("i", class_=name), words) for name, words in _LEGEND.items())
    yield tag("p", "Each bar is a night; its height is the minimum level.", *keys, class_="legend")


def _sites(survey: Survey, sounds: Sounds, clips: int) -> Iterator[Element]:
    shown = survey.sites[:_MAX_SITES]
    first = min(site.nights[0].date for site in survey.sites if site.nights)
    count = min(max((survey.as_of - first).days + 1, _MIN_NIGHTS), _MAX_NIGHTS)
    # One scale for all, so that sites can be compared by eye.
    heard = [level for site in shown for level in levels(site.nights[-count:])] or [-60.0]
    low, high = np.percentile(heard, [0.1, 99.9])
    scale = 5 * math.floor(low / 5) - 5, 5 * math.ceil(max(high, low + 10) / 5)
    for site in shown:
        badges = [site.status] + [site.logger_state] * (site.logger_state not in ("ok", site.status))
        summary = tag(
            "summary",
            tag("span", str(site.rank), class_="rank"),
            tag(
                "span",
                tag("bdi", site.site, class_="name"),
                *(tag("span", badge, class_=f"status is-{badge}") for badge in badges),
                tag("span", " ".join(site.reasons), class_="reasons"),
            ),
            nights_chart(site, survey.as_of, count, survey.loud_nights, scale),
        )
        details = tag(
            "details",
            summary,
            tag("div", _facts(site), _listening(site, sounds, with_clip=site.rank <= clips), class_="more"),
            data_status=" ".join(badges),
            data_find=f"{site.site} {site.logger}".lower(),
        )
        if site.rank <= _OPEN_SITES and site.status in ("alarm", "watch"):
            details.set("open", "")
        yield details


def _facts(site: Site) -> Element:
    facts = [
        ("Logger", site.logger, "{}"),
        ("Kind", site.kind, "{}"),
        ("Leak probability", site.probability, "{:.2f}"),
        ("Minimum level", site.floor_db, "{:.1f} dB"),
        ("Spread, quiet to loud", site.spread_db, "{:.1f} dB"),
        ("Over its own history", site.rise_db, "{:+z.1f} dB"),
        ("Over its kind", site.above_peers_db, "{:+z.1f} dB"),
        ("Position", None if site.latitude is None else f"{site.latitude:.6f}, {site.longitude:.6f}", "{}"),
    ]
    known = [(name, form.format(value)) for name, value, form in facts if value not in (None, "")]
    return tag("dl", *(part for name, text in known for part in (tag("dt", name), tag("dd", text))))


def _telling_nights(site: Site) -> list[Night]:
    """The night that best shows why the site has its rank and, for contrast, a leak-free one before it."""
    judged = [night for night in site.nights if night.verdict]
    suspect = site.status in ("alarm", "watch", "unconfirmed")
    pool = judged if site.status == "alarm" and not site.leak_nights else site.recent
    leaks = [night for night in pool if suspect and night.verdict == "leak"]
    chosen = (leaks or site.recent or judged)[-1:]
    if suspect and chosen:
        before = [night for night in judged if night.date < chosen[0].date and night.logger == chosen[0].logger]
        chosen += [night for night in before if night.verdict == "no_leak" != chosen[0].verdict][-1:]
    return chosen


def _listening(site: Site, sounds: Sounds, *, with_clip: bool) -> Element | None:
    nights = _telling_nights(site)
    if not nights:
        return None
    if (sound := sounds.load(nights[0].path)) is None:
        return tag("p", f"No spectrum or clip: {nights[0].path} could not be opened.", class_="small")
    lines = [(sound, nights[0].verdict or "unsure")]
    caption = f"Steady spectrum (dB re full scale per Hz), night of {nights[0].date}"
    if nights[1:] and (earlier := sounds.load(nights[1].path)):
        lines.append((earlier, "no_leak"))
        caption += f"; in blue, {nights[1].date}"
    figure = tag("figure", spectrum_chart(lines), tag("figcaption", caption + ".", tag("br"), nights[0].path))
    if not with_clip:
        return figure
    source = "data:audio/wav;base64," + base64.b64encode(sound.clip()).decode()
    slowed = f", slowed {sound.slowing} times" if sound.slowing > 1 else ""
    note = tag("figcaption", f"The start of that recording{slowed}. All clips are brought to one loudness.")
    return tag(
        "div", figure, tag("figure", tag("audio", controls="", preload="metadata", src=source), note), class_="pair"
    )


def _unmatched(survey: Survey) -> Iterator[Element]:
    if not survey.unmatched:
        return
    # One line for each logger and cause, since a logger that the table lacks has a file every night.
    groups: dict[tuple[str, str, str], list[str]] = {}
    for each in survey.unmatched:
        groups.setdefault((each.what, each.logger or each.name * (each.what == "site"), each.reason), []).append(
            each.name
        )
    rows = [
        tag(
            "tr",
            tag("td", what),
            tag("td", names[0] + f" and {len(names) - 1:,} more" * (len(names) > 1)),
            tag("td", why),
        )
        for (what, _, why), names in list(groups.items())[:_MAX_UNMATCHED]
    ]
    yield tag("h2", "Unmatched files and sites", id="unmatched")
    yield tag("table", tag("tr", tag("th", "What"), tag("th", "Name"), tag("th", "Why")), *rows)
    yield tag("p", "Every one is listed in unmatched.csv.", class_="small")


def _method(survey: Survey) -> Element:
    k, n = survey.policy.k, survey.policy.n
    return tag(
        "footer",
        f"A night runs from noon to noon, bears its evening's date, and is judged on its quietest recording. An alarm "
        f"needs {k} leak nights among the last {n}, and clears after {k} leak-free ones. Missing and unsure nights "
        "never clear an alarm; nights that are loud across the fleet never raise one. Confirm a leak on site before "
        f"digging. Made by leakwise {__version__} with {', '.join(survey.models) or 'an unnamed model'}.",
        class_="small",
    )
