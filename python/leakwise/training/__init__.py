"""Training, export and adaptation: the only part of leakwise that imports torch."""

from leakwise.extras import require

require("torch", "train", "Training")
require("onnx", "train", "Training")
