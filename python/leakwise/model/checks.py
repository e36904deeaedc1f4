"""What a model file from elsewhere must pass before it judges anything. Each check raises ValueError."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from leakwise.model.runtime import Network
from leakwise.recipes.base import Recipe

_LONGEST_WINDOW = 1 << 24  # Samples, over all microphones.


def check_graph(content: bytes) -> None:
    """Before onnxruntime sees it, since that would open any file which the graph names."""
    import onnx

    for tensor in _tensors(onnx.load_from_string(content), onnx.TensorProto):
        if onnx.external_data_helper.uses_external_data(tensor):
            raise ValueError("it keeps weights in another file, and a leakwise model is one file")
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise ValueError(f"its weights {tensor.name!r} are not finite")


def check_inputs(network: Network, recipe: Recipe) -> None:
    """The graph must turn the recipe's inputs into a score for each row."""
    if recipe.window * recipe.microphones > _LONGEST_WINDOW:
        raise ValueError(f"its windows hold over {_LONGEST_WINDOW} samples")
    noise = np.random.default_rng(0).standard_normal((2, *recipe.window_shape), np.float32)
    noise /= 100
    inputs = recipe.inputs(noise)
    try:
        scores = network(inputs)
    except Exception as error:  # onnxruntime's exceptions share no narrower base.
        raise ValueError(f"its graph does not fit its recipe: {error}") from error
    if scores.shape != (2,) or not ((scores >= 0) & (scores <= 1)).all():
        raise ValueError("its graph does not give one score, from 0 to 1, for each window")


def _tensors(message: Any, kind: type) -> Iterator[Any]:
    """Wherever they lie: among the weights, in attributes, or in nested graphs."""
    if isinstance(message, kind):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(part, kind)
