"""The whole path as others would assemble it, on a stock export of the same network.

The usual stack is what a user writes: batched librosa, SciPy and NumPy, and onnxruntime. The tuned stack tries every
package for each step, at every batch size, and keeps the fastest.
"""

from functools import cache, partial

import numpy as np

import peers
import recordings
from harness import batch_sizes, fastest, in_batches
from leakwise.model.file import load_model
from leakwise.recipes.base import Recipe
from peers import Array, Step
from stock_networks import by_onnxruntime, engines, stock_export


@cache
def recipe_of(model: str) -> Recipe:
    return load_model(model).recipe


def water_inputs(
    x: Array, unit_level: bool, detrend: Step, package: str, cepstra: Step, pooled: Step
) -> tuple[Array, Array]:
    """The shipped recipe. The band's transform serves the statistics too."""
    forward, inverse = peers.TRANSFORMS[package]
    spectrum = forward(detrend(x))
    spectrum[:, :10] = spectrum[:, 900:] = 0
    magnitudes = np.abs(spectrum[:, :900])
    band = inverse(spectrum, 4000)
    scale = 1 / np.sqrt(np.vecdot(band, band) / 4000)[:, None]
    raw = band * scale
    heard, magnitudes = (raw, magnitudes * scale) if unit_level else (band, magnitudes)
    return raw, np.concatenate([pooled(cepstra(heard)), peers.statistics(heard, magnitudes)], axis=1)


def _mean_deltas(terms: Array) -> Array:
    first = peers.delta(terms)
    return np.concatenate([part.mean(axis=1) for part in (terms, first, peers.delta(first))], axis=1)


def ultrasonic_inputs(x: Array, package: str = "SciPy") -> tuple[Array, Array]:
    """The shipped recipe: microphones loudest first, in decibels over the loudest one's floor."""
    both = peers.patterns(x, package, remove_offset=True)
    both[:, 1] *= np.sqrt(4000 / np.pi)
    floors = np.minimum(40 / (1 / both[:, 1]).sum(axis=1), both[:, 0, 20:].min(axis=1))
    ordered = np.take_along_axis(both, np.argsort(-floors)[:, None, None], axis=3)
    decibels = (20 * np.log10(ordered / floors.max(axis=1)[:, None, None, None])).clip(-40, 70)
    return decibels[:, 0].copy(), decibels[:, 1].copy()


def usual_inputs(model: str, x: Array) -> tuple[Array, Array]:
    recipe = recipe_of(model)
    if recipe.method == "ultrasonic":
        return ultrasonic_inputs(x)
    return water_inputs(x, recipe.unit_level, peers.scipy.signal.detrend, "SciPy", _cepstra().librosa, _mean_deltas)


@cache
def usual(model: str, count: int) -> Step:
    """From windows to scores, for about `count` windows a call."""
    network, x = by_onnxruntime(stock_export(model)[0]), recordings.windows(recipe_of(model).method, count)
    return fastest([in_batches(lambda x: network(*usual_inputs(model, x)), size) for size in batch_sizes(x)], x)


@cache
def tuned(model: str, count: int, only_network: Step | None = None) -> Step:
    """Features and network each get their best batch, and run either in turns or one after the other."""

    def chained(inputs: Step, batch: Array) -> Step:
        network = fastest([in_batches(n, size) for n in networks for size in batch_sizes(batch)], *inputs(batch))
        return lambda x: network(*inputs(x))

    recipe = recipe_of(model)
    networks, x = [only_network] if only_network else engines(model), recordings.windows(recipe.method, count)
    best_inputs = {size: _tuned_inputs(recipe, size) for size in batch_sizes(x)}
    in_turns = [in_batches(chained(inputs, x[:size]), size) for size, inputs in best_inputs.items()]
    all_inputs = fastest([in_batches(inputs, size) for size, inputs in best_inputs.items()], x)
    return fastest([*in_turns, chained(all_inputs, x)], x)


@cache
def _tuned_inputs(recipe: Recipe, count: int) -> Step:
    batch = recordings.windows(recipe.method, count)
    if recipe.method == "ultrasonic":
        return fastest([partial(ultrasonic_inputs, package=package) for package in peers.TRANSFORMS], batch)
    detrend, cepstra = fastest(peers.detrenders(4000).values(), batch), fastest(_cepstra().by_hand().values(), batch)
    pooling = _mean_deltas(np.eye(30, dtype=np.float32)[:, :, None]).T.copy()

    def pooled(terms: Array) -> Array:
        return (pooling @ terms).reshape(len(terms), -1)

    steps = partial(water_inputs, unit_level=recipe.unit_level, detrend=detrend, cepstra=cepstra, pooled=pooled)
    return fastest([partial(steps, package=package) for package in peers.TRANSFORMS], batch)


@cache
def _cepstra() -> peers.Cepstra:
    return peers.Cepstra()
