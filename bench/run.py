"""Time leakwise beside its peers on one core, print the ratios against their targets, and save them as JSON.

    python bench/run.py                          everything
    python bench/run.py --quick                  check every answer, and time nothing well
    python bench/run.py --group kernels          or: paths, interfaces, capacity, system, scripts, limits, sizes
    python bench/run.py --match mfcc --update    only cases of this kind, keeping the other saved results
    python bench/run.py --size mfcc:64,16000,400,160,40 --size rms:1000000,2048,512

Sizes: mfcc:ROWS,SAMPLES[,FRAME,HOP,MELS]  log-mel:ROWS,SAMPLES  rms:SAMPLES,WINDOW,HOP  weighting:ROWS,SAMPLES
       tfd:ROWS,SAMPLES  detrend:ROWS,SAMPLES  patterns:FRAMES,MICROPHONES  water:WINDOWS  ultrasonic:FRAMES
       score:RATE,SECONDS
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator
from datetime import date
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

PACKAGES = (
    "numpy scipy numba torch onnxruntime openvino librosa audioflux kaldi-native-fbank python_speech_features pyFFTW "
    "ducc0 bottleneck numpy-rms soxr soundfile"
)
GROUPS = ("paths", "kernels", "interfaces", "capacity", "system", "scripts", "limits", "sizes")
CASE_GROUPS = ("paths", "kernels", "interfaces", "sizes", "own")
_MARKS = {True: "met", False: "MISSED", None: ""}


def use_one_thread() -> None:
    """Must come before any numerical package is imported."""
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def script(name: str, target: str, *arguments: str) -> Iterator[dict[str, Any]]:
    """Another script of this folder, which checks its own answers and prints its own table."""
    from harness import Skipped

    path = Path(__file__).with_name(name)
    if not path.exists():
        raise Skipped(f"bench/{name} is missing")
    table = subprocess.run([sys.executable, path, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout
    yield {"name": " ".join([f"python bench/{name}", *arguments]), "table": table.strip(), "target": target}


def jobs(groups: list[str], sizes: list[str]) -> Iterator[tuple[str, partial]]:
    """Each job's group, and a call that makes its case or yields its rows."""
    import kernel_cases
    import limits
    import path_cases
    import system
    import training_cases
    from harness import EFFORT

    table_size = ("--rows", str(EFFORT.scaled(400_000)), "--repeats", "2")
    by_group = {
        "paths": [*path_cases.headline(), *training_cases.headline()],
        "kernels": kernel_cases.headline(),
        "interfaces": path_cases.interfaces(),
        "capacity": system.capacities(),
        "system": system.system(),
        "scripts": [
            partial(script, "sample_tables.py", "ratios of at least 1", *table_size),
            partial(script, "location_speed.py", "ratios of at most 10"),
            partial(script, "training_speed.py", "ratios of at least 2"),
        ],
        "limits": [partial(limits.rows)],
        "sizes": kernel_cases.awkward(),
    }
    yield from ((group, job) for group in groups for job in by_group[group])
    kinds = kernel_cases.KERNELS | {"score": path_cases.score}
    for method in ("water", "ultrasonic"):
        kinds[method] = partial(path_cases.window_scores, method, targets=kernel_cases.NO_LOSS)
    for size in sizes:
        kind, _, numbers = size.partition(":")
        if kind not in kinds or not numbers.replace(",", "").isdigit():
            raise SystemExit(f"--size {size}: give one of {', '.join(kinds)}, a colon, and whole numbers.")
        yield "own", partial(kinds[kind], *map(int, numbers.split(",")))


def job_name(job: partial) -> str:
    """Its function and plain arguments, as in "mfcc 256 4000"."""
    values = [*job.args, *(f"{key}={value}" for key, value in job.keywords.items() if key != "targets")]
    return " ".join([job.func.__name__, *(str(value) for value in values if isinstance(value, str | int))])


def machine() -> dict[str, Any]:
    import cpuinfo

    import leakwise.dsp

    cpu = cpuinfo.get_cpu_info()
    return {
        "date": date.today().isoformat(),
        "processor": f"{cpu['brand_raw']} (family {cpu.get('family')}, model {cpu.get('model')})",
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "instruction_set": leakwise.dsp.instruction_set(),
        "versions": {"leakwise": leakwise.__version__, "python": platform.python_version()}
        | {name: version(name) for name in PACKAGES.split()},
    }


def describe(row: dict[str, Any]) -> str:
    if "table" in row:
        return f"{row['name']}, target: {row['target']}\n{row['table']}"
    if "bound" in row:
        return f"{row['name']}: {row['us']:.3g} us; the {row['bound']} limit is {row['limit_us']:.3g} us"
    if "value" in row:
        return f"{row['name']}: {row['value']:g} {row['unit']}  {row['target']} {_MARKS[row['met']]}"
    lines = [f"{row['name']}: {row['warm_us']['leakwise']:g} us"]
    for ratio in row["ratios"]:
        target = f"target {ratio['target']:g}x {_MARKS[ratio['met']]}" if ratio["target"] else ""
        lines.append(f"    {ratio['ratio']:6.2f}x {ratio['peer']} ({row['warm_us'][ratio['peer']]:g} us) {target}")
    return "\n".join(lines)


def outcome(group: str, job: partial) -> dict[str, Any]:
    """A job's rows, or why it has none. One that fails costs only itself."""
    from harness import EFFORT, Skipped, measure

    result = {"group": group, "label": getattr(job, "label", ""), "quick": EFFORT.quick, "rows": []}
    start = time.perf_counter()
    try:
        result["rows"] = [measure(job())] if group in CASE_GROUPS else list(job())
        print("\n".join(map(describe, result["rows"])), flush=True)
    except Skipped as reason:
        result["skipped"] = str(reason)
        print(f"{job_name(job)}: skipped, since {reason}", flush=True)
    except Exception:
        result["failed"] = traceback.format_exc()
        print(f"{job_name(job)}: FAILED\n{result['failed']}", flush=True)
    return result | {"seconds": round(time.perf_counter() - start, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--group", action="append", choices=GROUPS)
    parser.add_argument("--size", action="append", default=[])
    parser.add_argument("--match", default="", help="only cases whose function or arguments hold this text")
    parser.add_argument("--quick", action="store_true", help="one round of each, with little tuning of the peers")
    parser.add_argument("--update", action="store_true", help="keep the results in --out that are not run again")
    parser.add_argument("--out", type=Path, default=Path("build/bench.json"))
    arguments = parser.parse_args()
    use_one_thread()
    from harness import EFFORT

    if arguments.quick:
        EFFORT.lower()
    start, results = time.perf_counter(), {"machine": machine(), "jobs": {}}
    if arguments.update:
        saved = json.loads(arguments.out.read_text())
        if saved["machine"]["processor"] != results["machine"]["processor"]:
            raise SystemExit(f"{arguments.out} is from another processor. Leave out --update.")
        results["jobs"] = saved["jobs"]
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    for group, job in jobs(arguments.group or ([] if arguments.size else list(GROUPS)), arguments.size):
        if arguments.match.lower() in job_name(job).lower():
            results["jobs"][job_name(job)] = outcome(group, job)
            arguments.out.write_text(json.dumps(results, indent=1) + "\n")
    print(f"Saved {arguments.out} after {time.perf_counter() - start:.0f} s")
    if failed := [name for name, result in results["jobs"].items() if "failed" in result]:
        raise SystemExit(f"Failed: {'; '.join(failed)}. Run each again with --match NAME --update.")


if __name__ == "__main__":
    main()
