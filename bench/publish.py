"""Turn the results of `bench/run.py` into the tables of docs/performance.md and the README's chart.

python bench/publish.py build/bench.json build/bench-avx2.json
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from leakwise._support.pictures import NO_LEAK_COLOUR, UNSURE_COLOUR, new_figure, save_figure

DOCS = Path(__file__).parents[1] / "docs"
Results = dict[str, Any]


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}" if value < 1e5 else f"{value:,.0f}"


def times(ratio: dict[str, Any]) -> str:
    return f"{ratio['ratio']:.2f}x" + (" **missed**" if ratio["met"] is False else "")


def case_table(results: Results, narrow: Results, group: str) -> str:
    others = {case["name"]: case for case in narrow["cases"]}
    rows = []
    for case in (case for case in results["cases"] if case["group"] == group):
        shown = set()
        for index, ratio in enumerate(case["ratios"]):
            if ratio["peer"] in shown:
                continue
            shown.add(ratio["peer"])
            ours = [case["name"], figure(case["warm_us"]["leakwise"])] if index == 0 else ["", ""]
            peer = [ratio["peer"], figure(case["warm_us"][ratio["peer"]])]
            other = times(others[case["name"]]["ratios"][index]) if case["name"] in others else ""
            rows.append([*ours, *peer, f"{ratio['target']:g}x" if ratio["target"] else "", times(ratio), other])
    return table(["Work", "leakwise, µs", "Peer", "Peer, µs", "Target", "Ratio", "Ratio under AVX2"], rows)


def system_table(results: Results) -> str:
    rows = [
        [
            row["name"],
            f"{figure(row['value'])} {row['unit']}",
            row["target"] + (" **missed**" if row["met"] is False else ""),
        ]
        for row in results["system"]
    ]
    return table(["Measure", "Result", "Target"], rows)


def limits_table(results: Results) -> str:
    rows = [
        [row["name"], figure(row["us"]), row["bound"], figure(row["limit_us"]), f"{row['us'] / row['limit_us']:.1f}x"]
        for row in results["limits"]
    ]
    method = (
        f"The arithmetic limit is a large matrix product, here {results['limits'][0]['peak_gflops']:.0f} GFLOP/s, "
        "with an FFT counted as 2.5 n log2 n.\nThe memory limit is one plain read or copy of the same input. "
        "Times are the best of 40."
    )
    return f"{method}\n\n" + table(["Kernel", "µs", "Nearer limit", "Limit, µs", "Over the limit"], rows)


def machine_text(results: Results) -> str:
    machine = results["machine"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return f"{machine['processor']}; {machine['cores']} cores; {machine['system']}; {machine['date']}.\n{versions}."


def chart(results: Results) -> Any:
    bars = [
        (f"{case['name']}\nagainst {ratio['peer']}", ratio)
        for case in results["cases"]
        if case["group"] == "headline"
        for ratio in case["ratios"]
        if ratio["target"] != 1
    ][::-1]
    picture = new_figure(9, 0.42 * len(bars) + 0.9)
    axes = picture.subplots()
    colours = [UNSURE_COLOUR if ratio["met"] is False else NO_LEAK_COLOUR for _, ratio in bars]
    drawn = axes.barh(range(len(bars)), [ratio["ratio"] - 1 for _, ratio in bars], left=1, color=colours)
    axes.bar_label(drawn, [f"{ratio['ratio']:.1f}x" for _, ratio in bars], padding=8)
    targets = [(ratio["target"], place) for place, (_, ratio) in enumerate(bars) if ratio["target"]]
    axes.plot(*zip(*targets, strict=True), "|", color="black", markersize=20, label="target (grey bars miss it)")
    axes.set_yticks(range(len(bars)), [name for name, _ in bars], fontsize=8)
    axes.set(xscale="log", xlim=(1, 2 * max(ratio["ratio"] for _, ratio in bars)), xlabel="times as fast, on one core")
    axes.set_xticks([1, 2, 4, 10, 20], ["1x", "2x", "4x", "10x", "20x"])
    axes.set_ylim(-0.6, len(bars) - 0.4)
    axes.minorticks_off()
    axes.legend(loc="lower right")
    return picture


if __name__ == "__main__":
    wide, narrow = (json.loads(Path(name).read_text()) for name in sys.argv[1:3])
    parts = {group: case_table(wide, narrow, group) for group in ("headline", "sizes", "interfaces")}
    parts |= {"system": system_table(wide), "limits": limits_table(wide), "machine": machine_text(wide)}
    page = DOCS / "performance.md"
    marked = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(marked.sub(lambda m: f"{m[1]}{parts[m[2]]}\n{m[3]}", page.read_text("utf-8")), "utf-8")
    save_figure(chart(wide), DOCS / "pictures" / "speed.png")
