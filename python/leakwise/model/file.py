"""A model is one ONNX file. Its metadata holds the recipe, rule, baseline, card, architecture and plain weights."""

import base64
import hashlib
import io
import json
import logging
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from leakwise import _core
from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import check_output, replacing
from leakwise._support.paths import FilePath
from leakwise._support.records import from_record
from leakwise.model.checks import check_graph, check_inputs
from leakwise.model.migration import migrated
from leakwise.model.runtime import Network
from leakwise.recipes import make_recipe
from leakwise.recipes.base import Floats, Recipe

FORMAT_VERSION = 3
MAX_MODEL_BYTES = 256 << 20
_DESCRIPTION, _WEIGHTS = "leakwise", "leakwise.weights"
_SHIPPED = Path(_core.__file__).with_name("models")
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """Everything that scoring needs, as one file holds it.

    Attributes
    ----------
    name : str
        Its name and hash, as in "water@1a2b3c4d".
    recipe : Recipe
    network : Network
        The ONNX graph, ready to run.
    rule, baseline : dict
        The numbers of the verdict rule, and the baseline of the recordings that it learnt from.
    network_floor_db : float or None
        The usual noise floor of the sound that trained the network; None if the network is deaf to gain.
    architecture, card : dict
        The network's settings; what the model learnt from and how it measured.

    Examples
    --------
    >>> import leakwise
    >>> model = leakwise.Detector("ultrasonic").model
    >>> model.recipe.method, model.simulated
    ('ultrasonic', True)
    """

    recipe: Recipe
    network: Network
    rule: dict[str, Any] = field(default_factory=dict)
    baseline: dict[str, Any] | None = None
    network_floor_db: float | None = None
    name: str = "unsaved"
    architecture: dict[str, Any] = field(default_factory=dict)
    card: dict[str, Any] = field(default_factory=dict)

    @property
    def simulated(self) -> bool:
        """Whether it has heard no real leak."""
        return bool(self.card.get("simulated"))

    def weights(self) -> dict[str, Floats]:
        """The plain weights from which the graph was derived."""
        with np.load(io.BytesIO(base64.b64decode(self.network.metadata[_WEIGHTS])), allow_pickle=False) as stored:
            # NumPy 2.0 and 2.1 saved the keyword allow_pickle as one more array.
            return {name: stored[name] for name in stored if name != "allow_pickle"}


@dataclass(frozen=True, kw_only=True)
class _Description:
    format: int
    name: str
    recipe: dict[str, Any]
    rule: dict[str, Any]
    baseline: dict[str, Any]
    network_floor_db: float | None
    architecture: dict[str, Any]
    card: dict[str, Any]


def shipped_models() -> list[str]:
    return sorted((path.stem for path in _SHIPPED.glob("*.onnx")), key=lambda name: (name.count("-"), len(name)))


def load_model(model: FilePath) -> Model:
    """Load a shipped model by its name, or any model by its path. No code from the file is run."""
    is_shipped = model in shipped_models()
    path = _SHIPPED / f"{model}.onnx" if is_shipped else Path(model)
    if not path.is_file():
        names = ", ".join(shipped_models())
        raise LeakwiseError(f"There is no model {str(model)!r}. Give {names} or a model file's path.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise LeakwiseError(f"{path} is over {MAX_MODEL_BYTES >> 20} MB, the limit for a model. Is it the right file?")
    content = path.read_bytes()
    try:
        if not is_shipped:  # The shipped ones pass the same checks in the tests, and start sooner without them.
            check_graph(content)
        network = Network(content)
    except Exception as error:  # The exceptions of onnx and onnxruntime share no narrower base.
        raise LeakwiseError(f"{path} is not a readable ONNX model: {error}") from error
    if _DESCRIPTION not in network.metadata:
        raise LeakwiseError(f"{path} holds no leakwise recipe. Make models with `leakwise train` or `leakwise adapt`.")
    try:
        loaded = _described(network, path)
        if not is_shipped:
            _check_whole(loaded)
    except (ArithmeticError, AttributeError, EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise LeakwiseError(f"The model {path} is damaged ({error!r}). Train or copy it again.") from error
    _log.debug("Loaded the model %s from %s.", loaded.name, path)
    return loaded


def save_model(model: Model, weights: dict[str, Floats], path: Path, *, force: bool = False) -> Model:
    """Write `model` to `path`, and return it as read back."""
    import onnx

    check_output(path, force=force)
    arrays: dict[str, Any] = weights
    np.savez(packed := io.BytesIO(), **arrays)
    description = {
        "format": FORMAT_VERSION,
        "name": path.stem,
        "recipe": model.recipe.to_dict(),
        "rule": model.rule,
        "baseline": model.baseline,
        "network_floor_db": model.network_floor_db,
        "architecture": model.architecture,
        "card": model.card,
    }
    graph = onnx.load_from_string(model.network.graph)
    packed_text = base64.b64encode(packed.getvalue()).decode()
    onnx.helper.set_model_props(graph, {_DESCRIPTION: json.dumps(description, allow_nan=False), _WEIGHTS: packed_text})
    with replacing(path) as scratch:
        scratch.write_bytes(graph.SerializeToString())
    return load_model(path)


def _described(network: Network, path: Path) -> Model:
    stored = json.loads(network.metadata[_DESCRIPTION], parse_float=_finite, parse_constant=_finite)
    if stored["format"] > FORMAT_VERSION:
        raise LeakwiseError(
            f"{path} has format {stored['format']}, newer than this leakwise reads ({FORMAT_VERSION}). Upgrade it."
        )
    description = from_record(migrated(stored), _Description)
    return Model(
        recipe=make_recipe(**description.recipe),
        network=network,
        rule=description.rule,
        baseline=description.baseline,
        network_floor_db=description.network_floor_db,
        name=f"{description.name}@{hashlib.sha256(network.graph).hexdigest()[:8]}",
        architecture=description.architecture,
        card=description.card,
    )


def _finite(text: str) -> float:
    if not np.isfinite(number := float(text)):
        raise ValueError(f"its description holds {text}")
    return number


def _check_whole(model: Model) -> None:
    check_inputs(model.network, model.recipe)
    if not all(np.isfinite(array).all() for array in model.weights().values()):
        raise ValueError("its plain weights are not finite")
    from_record(model.card, _Card)


@dataclass(frozen=True, kw_only=True)
class _Card:
    """The parts of a card that code reads. The rest is only shown."""

    simulated: bool = False
    fingerprints: list[str] = field(default_factory=list)
    sites: list[str] = field(default_factory=list)
    report: dict[str, Any] = field(default_factory=dict)
    adaptation: dict[str, Any] = field(default_factory=dict)
