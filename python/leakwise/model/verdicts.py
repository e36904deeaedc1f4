"""The words in which leakwise answers."""

from typing import Literal

Status = Literal["ok", "too_short", "no_signal", "unsupported", "unreadable"]
Verdict = Literal["leak", "no_leak", "unsure"]
