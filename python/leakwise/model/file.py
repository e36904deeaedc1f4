"""A model is one ONNX file. Its metadata holds the recipe, rule, card, architecture and plain float32 weights."""

import base64
import hashlib
import io
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from leakwise import _core
from leakwise._support.errors import LeakwiseError
from leakwise._support.extras import require
from leakwise._support.outputs import check_output, replacing
from leakwise._support.paths import FilePath
from leakwise.model.rule import Rule
from leakwise.model.runtime import Network
from leakwise.recipes import RECIPES, make_recipe
from leakwise.recipes.base import Floats, Recipe

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 256 << 20
_DESCRIPTION, _WEIGHTS = "leakwise", "leakwise.weights"


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """Everything that scoring needs."""

    recipe: Recipe
    network: Network
    rule: Rule = field(default_factory=Rule)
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
            return dict(stored)


def load_model(model: FilePath) -> Model:
    """Load a shipped model by its name, or any model by its path. No code from the file is run."""
    path = Path(_core.__file__).with_name("models") / f"{model}.onnx" if model in RECIPES else Path(model)
    if not path.is_file():
        raise LeakwiseError(f"There is no model {str(model)!r}. Give {', '.join(RECIPES)} or a model file's path.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise LeakwiseError(f"{path} is over {MAX_MODEL_BYTES >> 20} MB, the limit for a model. Is it the right file?")
    content = path.read_bytes()
    try:
        network = Network(content)
    except Exception as error:  # onnxruntime's exceptions share no narrower base.
        raise LeakwiseError(f"{path} is not a readable ONNX model: {error}") from error
    if _DESCRIPTION not in network.metadata:
        raise LeakwiseError(f"{path} holds no leakwise recipe. Make models with `leakwise train` or `leakwise adapt`.")
    try:
        stored = json.loads(network.metadata[_DESCRIPTION])
        if stored["format"] > FORMAT_VERSION:
            raise LeakwiseError(
                f"{path} has format {stored['format']}, newer than this leakwise reads ({FORMAT_VERSION}). Upgrade it."
            )
        return Model(
            recipe=make_recipe(**stored["recipe"]),
            network=network,
            rule=Rule.from_dict(stored["rule"]),
            name=f"{stored['name']}@{hashlib.sha256(content).hexdigest()[:8]}",
            architecture=stored["architecture"],
            card=stored["card"],
        )
    except (KeyError, TypeError, ValueError) as error:
        raise LeakwiseError(f"The recipe in {path} is damaged ({error!r}). Train or copy the model again.") from error


def save_model(model: Model, weights: dict[str, Floats], path: Path, *, force: bool = False) -> Model:
    """Write `model` to `path`, and return it as read back."""
    onnx = require("onnx", "train", "Writing a model")
    check_output(path, force=force)
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **weights)
    description = {
        "format": FORMAT_VERSION,
        "name": path.stem,
        "recipe": model.recipe.to_dict(),
        "rule": asdict(model.rule),
        "architecture": model.architecture,
        "card": model.card,
    }
    graph = onnx.load_from_string(model.network.graph)
    metadata = {_DESCRIPTION: json.dumps(description, allow_nan=False), _WEIGHTS: base64.b64encode(packed.getvalue())}
    onnx.helper.set_model_props(graph, metadata)
    with replacing(path) as scratch:
        scratch.write_bytes(graph.SerializeToString())
    return load_model(path)
