"""A report of figures, as text and as files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from leakwise._support.cells import write_csv
from leakwise._support.outputs import check_output, replacing
from leakwise.evaluation.figures import VERDICTS, Figure
from leakwise.evaluation.outcomes import Outcome

REPORT_FORMAT = 1
NOT_HELD_OUT = "sites not held out"
_COLUMNS = ["path", "label", "group", "split", "status", "verdict", "probability", "level_only"]
_NAMES = {"auc": "AUC", "auc_by_site": "AUC, sites weighted equally", "f1": "F1", "brier": "Brier score"}


def qualifiers(*, sites_held_out: bool, simulated: bool) -> str:
    """The words that must stand beside every figure."""
    return ("sites held out" if sites_held_out else NOT_HELD_OUT) + (", simulated" if simulated else "")


def show(figure: Figure | None) -> str:
    if not figure or figure["value"] is None:
        return "-"
    interval = "" if figure["low"] is None else f" ({figure['low']:.3f}-{figure['high']:.3f})"
    return f"{figure['value']:.3f}{interval}"


def conclusion(report: dict[str, Any], level_only: dict[str, Figure]) -> str:
    """What the figures come to, in a few sentences."""
    leaks, others = report["confusion"]["leak"], report["confusion"]["no_leak"]
    right, wrong = leaks["leak"] + others["no_leak"], leaks["no_leak"] + others["leak"]
    unsure = leaks["unsure"] + others["unsure"]
    sentences = [
        f"Of {right + wrong + unsure:.0f} recordings judged, {right:.0f} are right, {unsure:.0f} unsure and "
        f"{wrong:.0f} wrong: {leaks['no_leak']:.0f} missed leak(s) and {others['leak']:.0f} false alarm(s) "
        f"({report['basis']})."
    ]
    own, plain = report["model"].get("auc"), level_only.get("auc")
    if own and plain and own["low"] is not None and plain["value"] is not None:
        standing = "not measurably apart from"
        if own["low"] > plain["value"]:
            standing = "better than"
        elif own["high"] < plain["value"]:
            standing = "worse than"
        sentences.append(f"Its ranking (AUC {own['value']:.2f}) is {standing} level only ({plain['value']:.2f}).")
    if report.get("lacks_baseline") and unsure:
        sentences.append("It had no baseline, so it decided only what is clear at any gain. Give one with --baseline.")
    return " ".join(sentences)


def report_text(report: dict[str, Any]) -> str:
    """The report for a terminal."""
    basis = report["basis"]
    level_only = report.get("level_only") or report.get("loudness_baseline", {})  # As cards of format 1 name it.
    lines = [conclusion(report, level_only), *(f"Warning: {warning}" for warning in report.get("warnings", ())), ""]
    splits = f", mean of {report['splits']} splits" if report["splits"] > 1 else ""
    lines.append(f"{report['recordings']} recordings in {report['groups']} groups{splits}; 95% intervals over groups.")
    lines += [f"Not judged, and not counted below: {count} {status}" for status, count in report["not_judged"].items()]
    lines += ["", f"Recordings, cut at probability 0.5 ({basis})", f"  {'':30}{'model':22}level only"]
    for name, figure in report["model"].items():
        lines.append(f"  {_name(name):30}{show(figure):22}{show(level_only.get(name))}")
    for title, section in (
        ("Verdicts", "verdicts"),
        ("Other sounds", "other_sounds"),
        ("Verdicts without a baseline, over a range of gains", "unknown_gain"),
        ("Other sounds without a baseline", "other_sounds_unknown_gain"),
        ("Windows, network alone", "windows"),
    ):
        if report.get(section):
            lines += ["", f"{title} ({basis})"]
            lines += [f"  {_name(n):30}{show(f)}" for n, f in report[section].items() if f["value"] is not None]
    invalid = sum(row["invalid"] for row in report["window_confusion"].values())
    lines.append(f"  {'invalid, not counted':30}{invalid:g}")
    lines += ["", f"Confusion matrix ({basis})", f"  {'label, verdict':18}" + "".join(f"{v:>9}" for v in VERDICTS)]
    for label, row in report["confusion"].items():
        lines.append(f"  {label:18}" + "".join(f"{round(row[verdict], 1):9g}" for verdict in VERDICTS))
    lines += ["", f"Calibration, were half of all recordings leaks ({basis})", "  stated  observed  recordings"]
    lines += [
        f"  {b['stated']:6.2f}{b['observed']:10.2f}{round(b['recordings'], 1):12g}" for b in report["calibration"]
    ]
    return "\n".join(lines)


def check_report_folder(out: Path, *, force: bool) -> None:
    """Refuse a folder in which a report would replace someone else's files."""
    from leakwise._support.pictures import check_picture, new_figure

    check_output(out / "report.json", force=force, is_ours=lambda old: b'"leakwise_report"' in old.read_bytes()[:40])
    header = ",".join(_COLUMNS[:-1]).encode()
    check_output(out / "recordings.csv", force=force, is_ours=lambda old: header in old.read_bytes()[:100])
    check_picture(out / "report.png", force=force)
    new_figure(1, 1)  # Learn now, not after the work, that matplotlib is missing.


def write_report(report: dict[str, Any], splits: Sequence[Sequence[Outcome]], out: Path, *, force: bool) -> None:
    """Write `report.json`, `recordings.csv` and `report.png` into `out`."""
    from leakwise._support.pictures import save_figure
    from leakwise.evaluation.plots import report_figure

    check_report_folder(out, force=force)
    with replacing(out / "report.json") as scratch:
        scratch.write_text(json.dumps({"leakwise_report": REPORT_FORMAT, **report}, indent=1, allow_nan=False))
    rows = [
        [
            o.name,
            "leak" if o.leak else "no_leak",
            o.group,
            index,
            o.result.status,
            o.result.verdict,
            o.result.probability,
            o.level_only,
        ]
        for index, split in enumerate(splits)
        for o in split
    ]
    write_csv(out / "recordings.csv", _COLUMNS, rows)
    save_figure(report_figure(report, splits), out / "report.png", force=force)


def _name(name: str) -> str:
    return _NAMES.get(name) or name.replace("_", " ").replace("called no leak", "called no_leak")


def adaptation_text(report: dict[str, Any]) -> str:
    """What `adapt` did, for a terminal."""
    lines = [f"Left out, not judged: {name}: {cause}" for name, cause in report["not_judged"].items()]
    fate = "Kept as asked" if report["suspects_kept"] else "Left out (--keep-suspects keeps it)"
    lines += [f"{fate}: {name} is labelled no_leak but sounds like a leak." for name in report["suspects"]]
    lines.append(f"Adapted {report['base']} on {report['adapted_on']}.")
    if gain := round(report["gain_db"]):
        direction = "louder" if gain > 0 else "quieter"
        lines.append(
            f"Their usual level is about {abs(gain)} dB {direction} than it knew, and it now judges by theirs."
        )
    if report["helped"] is None:
        lines.append("Whether it helped could not be checked: that takes at least two no_leak recordings.")
    else:
        lines.append(f"  {'':16}before   after   ({report['basis']})")
        lines += [f"  {_name(n):16}{count:6}{report['after'][n]:8}" for n, count in report["before"].items()]
        same = report["before"] == report["after"]
        lines.append(
            f"It helped on the {'' if report['heard_leaks'] else 'no-leak '}recordings held out."
            if report["helped"]
            else f"It did not help on the recordings held out{': the counts are the same' if same else ''}."
        )
    if report["groups"] < 3:
        lines.append("It heard fewer than three places, so it suits those best. For a fleet, adapt on more.")
    if not report["heard_leaks"]:
        lines.append("No leak was among the recordings, so how many leaks it finds on this device is not measured.")
    lines += [f"{name}: {value}" for name, value in report["findings"].items()]
    return "\n".join(lines)
