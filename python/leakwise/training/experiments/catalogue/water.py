"""The experiments of Zhang and colleagues (2023), doi:10.3390/w15061088."""

from typing import Any

from leakwise.training.experiments.catalogue.description import Experiment, Variant

_NARROW = (8, 16, 32)
_USUAL = (16, 32, 64)
_WIDE = (32, 64, 128)
_RATES = (5e-3, 1e-3, 5e-4, 1e-4, 5e-5, 1e-5)
_BATCHES = (8, 16, 32, 64)


def _stream(
    source: str, kernels: tuple[int, ...] = (), filters: tuple[int, ...] = _USUAL, residual: bool = False
) -> Any:
    usual = (500, 10, 3) if source == "raw" else (7, 3, 3)
    return {"input": source, "kernels": kernels or usual, "filters": filters, "residual": residual}


def _network(*streams: Any, layers: int = 0, residual: bool = True) -> dict[str, Any]:
    return {"architecture": {"streams": streams, "fusion_layers": layers, "fusion_residual": residual}}


def _alone(
    source: str,
    kernels: tuple[int, ...],
    filters: tuple[int, ...],
    accuracy: float,
    parameters: int,
    residual: bool = False,
) -> Variant:
    label = "-".join(map(str, kernels))
    if filters != _USUAL:
        label += ", filters " + "-".join(map(str, filters))
    if residual:
        label += ", residual"
    return Variant(label, "pcnn", _network(_stream(source, kernels, filters, residual)), accuracy, parameters)


def _fused(layers: int, residual: bool, accuracy: float, parameters: int) -> Variant:
    settings = _network(_stream("features"), _stream("raw"), layers=layers, residual=residual)
    label = f"{layers} layers, residual" if residual else f"{layers} layers"
    return Variant(label, "pcnn", settings, accuracy, parameters)


def _searched(rate: float, batch: int) -> Variant:
    settings = {**PCNN.settings, "training": {"learning_rate": rate, "batch": batch}}
    chosen = (rate, batch) == (1e-4, 32)
    return Variant(f"rate {rate:g}, batch {batch}", "pcnn", settings, PCNN.paper_accuracy if chosen else None, 123_150)


PCNN = Variant("PCNN", "pcnn", _network(_stream("features"), _stream("raw"), layers=2), 99.70, 123_150)
_RAW = _network(_stream("raw"))

_FEATURE_STREAMS = (
    _alone("features", (7, 3, 3), _NARROW, 98.88, 11_166),
    _alone("features", (5, 3, 3), _NARROW, 98.68, 11_150),
    _alone("features", (9, 3, 3), _NARROW, 98.62, 10_542),
    _alone("features", (11, 3, 3), _NARROW, 98.51, 10_558),
    _alone("features", (15, 3, 3), _NARROW, 98.11, 9_950),
    _alone("features", (7, 3, 3), _USUAL, 99.35, 26_110),
    _alone("features", (7, 3, 3), _WIDE, 99.24, 67_518),
    _alone("features", (7, 3), _USUAL, 97.98, 19_774),
    _alone("features", (7, *[3] * 4), _USUAL, 99.19, 51_070),
    _alone("features", (7, *[3] * 4), _USUAL, 99.34, 51_070, residual=True),
    _alone("features", (7, *[3] * 6), _USUAL, 98.98, 76_030),
    _alone("features", (7, *[3] * 6), _USUAL, 99.16, 76_030, residual=True),
)
_RAW_STREAMS = (
    _alone("raw", (50, 10, 3), _USUAL, 95.88, 71_342),
    _alone("raw", (30, 10, 3), _USUAL, 94.67, 71_022),
    _alone("raw", (100, 10, 3), _USUAL, 96.28, 72_142),
    _alone("raw", (200, 10, 3), _USUAL, 97.84, 71_182),
    _alone("raw", (500, 10, 3), _USUAL, 98.42, 72_142),
    _alone("raw", (1000, 10, 3), _USUAL, 98.19, 71_182),
    _alone("raw", (500, 3, 3), _USUAL, 98.15, 72_398),
    _alone("raw", (500, 5, 3), _USUAL, 98.27, 72_142),
    _alone("raw", (500, 20, 3), _USUAL, 98.22, 70_862),
    _alone("raw", (500, 10, 3), _WIDE, 98.43, 166_750),
    _alone("raw", (500, 10, 3), _NARROW, 97.17, 33_286),
    _alone("raw", (500, 10), _USUAL, 97.41, 65_806),
    _alone("raw", (500, 10, *[3] * 3), _USUAL, 98.26, 97_102),
    _alone("raw", (500, 10, *[3] * 3), _USUAL, 98.45, 97_102, residual=True),
    _alone("raw", (500, 10, *[3] * 5), _USUAL, 98.11, 122_062),
    _alone("raw", (500, 10, *[3] * 5), _USUAL, 98.23, 122_062, residual=True),
)
_FUSIONS = (
    _fused(2, True, 99.70, 123_150),
    _fused(2, False, 99.50, 123_150),
    _fused(4, True, 99.46, 148_110),
    _fused(4, False, 99.27, 148_110),
    _fused(6, True, 99.44, 173_070),
)
_INPUTS = (
    Variant("PCNN without fusion layers", "pcnn", _network(_stream("features"), _stream("raw")), 99.58),
    Variant("MFCC + raw", "pcnn", _network(_stream("mfcc"), _stream("raw"), layers=2), 99.64),
    Variant("TFD + raw", "pcnn", _network(_stream("tfd"), _stream("raw"), layers=2), 99.28),
    Variant("raw + raw", "pcnn", _network(_stream("raw"), _stream("raw"), layers=2), 98.28),
    Variant("one stream, MFCC", "pcnn", _network(_stream("mfcc")), 98.90),
    Variant("one stream, TFD", "pcnn", _network(_stream("tfd")), 94.32),
    Variant("one stream, MFCC and TFD", "pcnn", _network(_stream("features")), 99.27, 26_110),
    Variant("one stream, raw", "pcnn", _RAW, 98.45, 72_142),
)
_OTHER_METHODS = (
    Variant("CNN on raw", "pcnn", _RAW, 98.45),
    Variant("EEMD + CNN", "eemd_cnn", _RAW, 98.04),
    Variant("1-D CNN and SVM ensemble", "cnn_svm", _RAW, 98.87),
    Variant("2-D CNN on the MFCC matrix", "mfcc_cnn", {}, 98.59),
    Variant("kernel PCA + SVM on TFD", "kpca_svm", {}, 94.97),
    Variant("SVM on wavelet features", "wavelet_svm", {}, 95.61),
)
_SEARCH = tuple(_searched(rate, batch) for rate in _RATES for batch in _BATCHES)

EXPERIMENTS = (
    Experiment(name="water-fusion", title="Depth of the fusion stage", variants=_FUSIONS, reference=PCNN),
    Experiment(name="water-features", title="The feature stream alone", variants=_FEATURE_STREAMS, reference=PCNN),
    Experiment(name="water-raw", title="The raw stream alone", variants=_RAW_STREAMS, reference=PCNN),
    Experiment(name="water-inputs", title="Which inputs the network gets", variants=_INPUTS, reference=PCNN),
    Experiment(name="water-methods", title="Other methods", variants=_OTHER_METHODS, reference=PCNN),
    Experiment(name="water-search", title="Learning rate and batch size", variants=_SEARCH, reference=PCNN),
    Experiment(name="water-curves", title="Loss and accuracy by epoch", reference=PCNN, picture="curves"),
    Experiment(name="water-confusion", title="Confusion matrices", reference=PCNN, picture="confusion"),
    Experiment(name="water-mel", title="The mel bank, and mean MFCCs", picture="mel"),
    Experiment(name="water-tsne", title="t-SNE of the inputs and of each layer", reference=PCNN, picture="tsne"),
    Experiment(name="water-saliency", title="Saliency by category", reference=PCNN, picture="saliency"),
)
