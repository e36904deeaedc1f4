"""Write the results of `bench/run.py` into the manual's marked tables and the README's picture.

python bench/publish.py [build/bench.json] [--into COPY_OF_THE_REPOSITORY]
"""

import argparse
import json
import re
from pathlib import Path
from typing import Any

from leakwise._support.pictures import NO_LEAK_COLOUR, UNSURE_COLOUR, new_figure, save_figure
from run import GROUPS

REPOSITORY = Path(__file__).parents[1]
PAGES = ("README.md", "docs/performance.md", "docs/performance-sizes.md")
_MARKED = re.compile(r"(<!-- speed: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
Row = dict[str, Any]


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def figure(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 1000 else f"{rounded:g}"


def by_peer(case: Row) -> dict[str, float]:
    return {ratio["peer"]: ratio["ratio"] for ratio in case["ratios"]}


def case_table(cases: list[Row]) -> str:
    rows = []
    for case in cases:
        for index, (peer, ratio) in enumerate(by_peer(case).items()):
            ours = [case["name"], figure(case["warm_us"]["leakwise"])] if index == 0 else ["", ""]
            rows.append([*ours, peer, figure(case["warm_us"][peer]), f"{ratio:.1f}x"])
    return table(["Work", "leakwise, µs", "Peer", "Peer, µs", "Times as fast"], rows)


def capacity_table(rows: list[Row]) -> str:
    cells = [
        [f"`{hours['model']}`", hours["sound"], figure(hours["value"]), figure(sensors["value"])]
        for hours, sensors in zip(rows[::2], rows[1::2], strict=True)
    ]
    return table(["Model", "Sensor", "Hours of sound in a second", "Live sensors"], cells)


def system_table(rows: list[Row]) -> str:
    return table(["Measure", "Result"], [[row["name"], f"{figure(row['value'])} {row['unit']}"] for row in rows])


def script_tables(rows: list[Row]) -> str:
    return "\n\n".join(f"`{row['name']}`:\n\n{row['table']}" for row in rows)


def limits_table(rows: list[Row]) -> str:
    cells = [
        [row["name"], figure(row["us"]), row["bound"], figure(row["limit_us"]), f"{row['us'] / row['limit_us']:.1f}x"]
        for row in rows
    ]
    header = ["Kernel", "µs", "Nearer limit", "Limit, µs", "Over the limit"]
    return f"{table(header, cells)}\n\nThe matrix product ran at {rows[0]['peak_gflops']:.0f} GFLOP/s."


_TABLES = {"capacity": capacity_table, "system": system_table, "scripts": script_tables, "limits": limits_table}


def processor(machine: Row) -> str:
    return f"{machine['processor']}, with the {machine['instruction_set']} kernels"


def section(results: Row, name: str) -> str:
    machine = results["machine"]
    if name == "machine":
        versions = ", ".join(f"{package} {version}" for package, version in machine["versions"].items())
        return f"{processor(machine)}; {machine['cores']} cores; {machine['system']}; {machine['date']}.\n{versions}."
    jobs = [job for job in results["jobs"].values() if job["group"] == name]
    rows = [row for job in jobs for row in job["rows"]]
    skipped = [f"Not measured: {job['skipped']}." for job in jobs if "skipped" in job]
    return "\n\n".join(
        [_TABLES.get(name, case_table)(rows), " ".join([f"Measured on {processor(machine)}.", *skipped])]
    )


def bars(results: Row) -> list[tuple[str, float, bool]]:
    """Each bar's label and ratio, and whether both sides run the same network."""
    found = []
    for job in results["jobs"].values():
        for case in job["rows"] if job["label"] else []:
            others = case["other_network"]
            ratios = list(by_peer(case).items())
            for peer, ratio in ratios if others else ratios[:1]:
                found.append((f"{job['label']}\nagainst {peer}", ratio, peer not in others))
    return found


def chart(results: Row) -> Any:
    labels, ratios, alike = zip(*bars(results), strict=True)
    picture = new_figure(9, 0.42 * len(labels) + 1.1)
    axes = picture.subplots()
    drawn = axes.barh(range(len(labels)), ratios, color=[NO_LEAK_COLOUR if same else UNSURE_COLOUR for same in alike])
    axes.bar_label(drawn, [f"{ratio:.1f}x" for ratio in ratios], padding=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(labels)), labels, fontsize=8)
    note = "" if all(alike) else "; grey bars compare different networks"
    axes.set(xlim=(0, 1.1 * max(ratios)), ylim=(len(labels) - 0.4, -0.6), xlabel=f"times as fast as the peer{note}")
    axes.set_title(f"One core of {processor(results['machine'])}", fontsize=10)
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path, nargs="?", default=Path("build/bench.json"))
    parser.add_argument("--into", type=Path, default=REPOSITORY)
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text())
    jobs = results["jobs"]
    if failed := [name for name, job in jobs.items() if "failed" in job]:
        raise SystemExit(f"These failed: {'; '.join(failed)}. Run each again with --match NAME --update.")
    if missing := set(GROUPS) - {job["group"] for job in jobs.values()}:
        raise SystemExit(
            f"{arguments.results} lacks {', '.join(sorted(missing))}. Add each with --group NAME --update."
        )
    if any(job["quick"] for job in jobs.values()) and arguments.into.resolve() == REPOSITORY.resolve():
        raise SystemExit("Timings from --quick are not fit to publish. Try them on a copy, with --into.")
    for name in PAGES:
        page = arguments.into / name
        text = _MARKED.sub(lambda mark: f"{mark[1]}{section(results, mark[2])}\n{mark[3]}", page.read_text("utf-8"))
        page.write_text(text, "utf-8")
    save_figure(chart(results), arguments.into / "docs" / "pictures" / "speed.png")


if __name__ == "__main__":
    main()
