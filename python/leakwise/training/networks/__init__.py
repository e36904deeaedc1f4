"""What the networks of all methods share: the training loop, export to ONNX, and int8."""

from leakwise._support.extras import require

require("torch", "train", "Training")
