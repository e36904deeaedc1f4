"""Runs the experiments of both papers. Each method has a module here, named for it, that defines STUDY."""

from leakwise.training.experiments.run import reproduce

__all__ = ["reproduce"]
