"""What is installed, and what a model is."""

import platform
from importlib.metadata import version
from typing import Any

from leakwise import __version__
from leakwise._support.paths import FilePath
from leakwise._support.text import printable_lines
from leakwise.detection.detector import Detector
from leakwise.detection.summary import SIMULATED
from leakwise.dsp import instruction_set, instruction_sets
from leakwise.evaluation.report import adaptation_text, report_text
from leakwise.model.file import load_model, shipped_models

_LAID_OUT_APART = ("report", "adaptation", "settings", "simulated")


def info(model: FilePath | None = None) -> dict[str, Any]:
    """Say what is installed, or what a model is. `leakwise info --json` prints the same.

    Parameters
    ----------
    model : a shipped model's name or a model file's path, optional
        The model to describe.

    Returns
    -------
    dict
        `versions`, the `instruction_set` in use, and the processor's `instruction_sets`. With a model, also its name
        as `model`, and its `recipe`, `rule`, `baseline` and `card`. Without one, a summary of each shipped model,
        as `models`.

    Examples
    --------
    >>> info("water")["recipe"]["sample_rate"]
    8000
    """
    facts: dict[str, Any] = {
        "versions": {"leakwise": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("numpy", "numba", "onnxruntime", "soundfile")},
        "instruction_set": instruction_set(),
        "instruction_sets": instruction_sets(),
    }
    if model is None:
        shipped = map(load_model, shipped_models())
        return facts | {"models": {loaded.name: loaded.card.get("summary", "") for loaded in shipped}}
    loaded = Detector(model).model
    card = {name: value for name, value in loaded.card.items() if name not in ("fingerprints", "sites")}
    parts = {"recipe": loaded.recipe.to_dict(), "rule": loaded.rule, "baseline": loaded.baseline, "card": card}
    return facts | {"model": loaded.name} | parts


def info_text(facts: dict[str, Any]) -> str:
    lines = [
        _listed(facts["versions"]),
        f"instruction set: {facts['instruction_set']} (this processor has {', '.join(facts['instruction_sets'])})",
    ]
    lines += [f"model {name}: {summary}" for name, summary in facts.get("models", {}).items()]
    if card := facts.get("card"):
        lines += ["", f"model: {facts['model']}", *([SIMULATED] if card.get("simulated") else [])]
        lines += [f"{name.replace('_', ' ')}: {_listed(v)}" for name, v in card.items() if name not in _LAID_OUT_APART]
        lines += [f"recipe: {_listed(facts['recipe'])}", "Probabilities assume that half of all recordings leak."]
        if "report" in card:
            lines += ["", "As measured in training:", report_text(card["report"])]
        if "adaptation" in card:
            lines += ["", adaptation_text(card["adaptation"])]
    return printable_lines("\n".join(lines))


def _listed(value: Any) -> str:
    return ", ".join(f"{name} {part}" for name, part in value.items()) if isinstance(value, dict) else str(value)
