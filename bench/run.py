"""Time leakwise beside its peers on one core, print the ratios, and save them as JSON.

    python bench/run.py                          everything
    python bench/run.py --group headline         or: sizes, interfaces, limits, system
    python bench/run.py --match mfcc             only cases of this kind
    python bench/run.py --size mfcc:64,16000,400,160,40 --size rms:1000000,2048,512

Sizes: mfcc:ROWS,SAMPLES[,FRAME,HOP,MELS]  rms:SAMPLES,WINDOW,HOP  weighting:ROWS,SAMPLES  tfd:ROWS,SAMPLES
       detrend:ROWS,SAMPLES  patterns:FRAMES,MICROPHONES  water:WINDOWS  ultrasonic:FRAMES  score:RATE,SECONDS
"""

import argparse
import json
import os
import platform
from collections.abc import Iterator
from datetime import date
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

PACKAGES = (
    "numpy scipy numba torch onnxruntime openvino librosa audioflux kaldi-native-fbank python_speech_features pyFFTW "
    "bottleneck numpy-rms soxr soundfile"
)
GROUPS = ("headline", "sizes", "interfaces", "limits", "system")
_MARKS = {True: "met", False: "MISSED", None: ""}


def use_one_thread() -> None:
    """Must come before any numerical package is imported."""
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def case_makers(groups: list[str], sizes: list[str]) -> Iterator[tuple[str, Any]]:
    import kernel_cases
    import path_cases

    makers = {
        "headline": [*kernel_cases.headline(), *path_cases.headline()],
        "sizes": kernel_cases.awkward(),
        "interfaces": path_cases.interfaces(),
    }
    yield from ((group, maker) for group in groups for maker in makers.get(group, ()))
    kinds = kernel_cases.KERNELS | {"score": path_cases.score}
    for method in ("water", "ultrasonic"):
        kinds[method] = partial(path_cases.window_scores, method, targets=kernel_cases.NO_LOSS)
    for size in sizes:
        kind, _, numbers = size.partition(":")
        if kind not in kinds or not numbers.replace(",", "").isdigit():
            raise SystemExit(f"--size {size}: give one of {', '.join(kinds)}, a colon, and whole numbers.")
        yield "own", partial(kinds[kind], *map(int, numbers.split(",")))


def machine() -> dict[str, Any]:
    import cpuinfo

    import leakwise.dsp

    return {
        "date": date.today().isoformat(),
        "processor": f"{cpuinfo.get_cpu_info()['brand_raw']}, family {cpuinfo.get_cpu_info().get('family')}",
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "instruction_set": leakwise.dsp.instruction_set(),
        "versions": {"leakwise": leakwise.__version__, "python": platform.python_version()}
        | {name: version(name) for name in PACKAGES.split()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--group", action="append", choices=GROUPS)
    parser.add_argument("--size", action="append", default=[])
    parser.add_argument("--match", default="", help="only cases whose function or arguments hold this text")
    parser.add_argument("--out", type=Path, default=Path("build/bench.json"))
    arguments = parser.parse_args()
    use_one_thread()
    from harness import OURS, measure

    groups = arguments.group or ([] if arguments.size else list(GROUPS))
    results: dict[str, Any] = {"machine": machine(), "cases": [], "limits": [], "system": []}
    for group, make in case_makers(groups, arguments.size):
        if arguments.match.lower() not in f"{make.func.__name__} {make.args}".lower():
            continue
        results["cases"].append(result := measure(make()) | {"group": group})
        print(f"{result['name']}: {result['warm_us'][OURS]:g} us")
        for ratio in result["ratios"]:
            target = f"target {ratio['target']:g}x {_MARKS[ratio['met']]}" if ratio["target"] else ""
            print(
                f"    {ratio['ratio']:6.2f}x {ratio['peer']} ({result['warm_us'][ratio['peer']]:g} us) {target}",
                flush=True,
            )
    if "limits" in groups:
        import limits

        for row in limits.rows():
            results["limits"].append(row)
            print(f"{row['name']}: {row['us']:.3g} us; the {row['bound']} limit is {row['limit_us']:.3g} us")
    if "system" in groups:
        import system

        for row in (row for part in system.GROUPS if arguments.match in part.__name__ for row in part()):
            results["system"].append(row)
            print(f"{row['name']}: {row['value']:g} {row['unit']}  {row['target']} {_MARKS[row['met']]}", flush=True)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    arguments.out.write_text(json.dumps(results, indent=1) + "\n")
    print(f"Saved {arguments.out}")


if __name__ == "__main__":
    main()
