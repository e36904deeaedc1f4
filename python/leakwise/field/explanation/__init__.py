"""Why a recording got its verdict."""

from leakwise.field.explanation.explaining import Explanation, Finding, explain

__all__ = ["Explanation", "Finding", "explain"]
