"""The experiments of the ultrasonic paper, on transfer learning with bidirectional attention."""

from typing import Any

from leakwise.training.experiments.catalogue.description import Experiment, Variant

_SHARES = (1.0, 0.5, 0.3, 0.1, 0.05, 0.01)


def _stage_two(head: str = "attention", *, pretrained: bool = True, share: float = 1.0) -> dict[str, Any]:
    return {"architecture": {"head": head}, "transfer": {"pretrained": pretrained, "target_share": share}}


def _shrinking(label: str, accuracies: dict[float, float], parameters: int | None, **stage_two: Any) -> list[Variant]:
    return [
        Variant(
            f"{label}, {share:.0%}",
            "stage_two",
            _stage_two(share=share, **stage_two),
            accuracies.get(share),
            parameters,
        )
        for share in _SHARES
    ]


FULL = Variant("full method", "stage_two", _stage_two(), 99.99, 265_521)

_MODELS = (
    Variant("MLP ensemble", "ensemble", {"member": "mlp"}, 80.18),
    Variant("SVM ensemble", "svm_ensemble", {}, 85.36),
    Variant("LSTM ensemble", "ensemble", {"member": "lstm"}, 74.47),
    Variant("CNN ensemble", "stage_one", {"patterns": ("rms", "spectrum")}, 99.32, 2 * 745),
    Variant("CNN on the RMS pattern", "stage_one", {"patterns": ("rms",)}, 98.42, 745),
    Variant("CNN on the frequency pattern", "stage_one", {"patterns": ("spectrum",)}, 98.97, 745),
    FULL,
)
_TRANSFER = (
    *_shrinking("full method", {1.0: 99.99, 0.01: 92.21}, 265_521),
    *_shrinking("FC-TL", {0.01: 83.45}, None, head="dense"),
    *_shrinking("non-TL", {1.0: 99.96}, 265_521, pretrained=False),
)

EXPERIMENTS = (
    Experiment(
        name="ultrasonic-models", title="Ensembles, and each stage 1 CNN alone", variants=_MODELS, reference=FULL
    ),
    Experiment(
        name="ultrasonic-transfer", title="As target data shrinks", variants=_TRANSFER, reference=FULL, picture="shares"
    ),
    Experiment(name="ultrasonic-curves", title="Loss and accuracy by epoch", reference=FULL, picture="curves"),
    Experiment(name="ultrasonic-confusion", title="Confusion matrices", reference=FULL, picture="confusion"),
    Experiment(name="ultrasonic-patterns", title="The RMS and frequency patterns", picture="patterns"),
    Experiment(name="ultrasonic-tsne", title="t-SNE of the inputs and of each layer", reference=FULL, picture="tsne"),
    Experiment(name="ultrasonic-saliency", title="Saliency by category", reference=FULL, picture="saliency"),
    Experiment(name="ultrasonic-attention", title="Attention weights", reference=FULL, picture="attention"),
)
