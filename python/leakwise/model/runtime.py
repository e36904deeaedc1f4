"""onnxruntime, set up to live inside someone else's process: one thread, no spinning, no telemetry."""

import os

import numpy as np

from leakwise.recipes.base import Floats, Inputs

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

onnxruntime.disable_telemetry_events()

MAX_BATCH = 32  # Keeps a batch's activations in cache, and memory flat however much a caller passes.
OUTPUT = "score"


class Network:
    """A graph from named inputs to one leak score, 0 to 1, for each row. Threads may share it."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.inter_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = False  # Threads would queue for its lock.
        options.log_severity_level = 3
        self.graph = graph
        self.session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._names = [node.name for node in self.session.get_inputs()]

    def __call__(self, inputs: Inputs) -> Floats:
        rows = len(inputs[self._names[0]])
        if 0 < rows <= MAX_BATCH:
            return self.run(inputs)
        scores = np.empty(rows, np.float32)
        for start in range(0, rows, MAX_BATCH):
            batch = slice(start, start + MAX_BATCH)
            scores[batch] = self.run({name: inputs[name][batch] for name in self._names})
        return scores

    def run(self, batch: Inputs) -> Floats:
        """One batch, whatever its size."""
        return self.session.run([OUTPUT], {name: batch[name] for name in self._names})[0]

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Network, (self.graph,)

    @property
    def metadata(self) -> dict[str, str]:
        return self.session.get_modelmeta().custom_metadata_map
