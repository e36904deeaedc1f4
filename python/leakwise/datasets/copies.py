"""Recognising copies of one recording, so that they stay on one side of a split."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from leakwise.datasets.clips import Clip

_BLOCK_S, _BLOCKS, _FEWEST_SIGNS = 1 / 16, 130, 60
_HASHED_S = 2


def fingerprint(clip: Clip) -> str:
    """A mark of how a recording starts. It survives another format, gain, offset or end, and its signs another rate."""
    start = np.nan_to_num(clip.samples[:, : round(_BLOCKS * _BLOCK_S * clip.sample_rate)], posinf=0, neginf=0)
    samples = max(start, key=lambda channel: channel.std(dtype=np.float64) if len(channel) else 0)
    rises = np.diff(samples[: round(_HASHED_S * clip.sample_rate)]) > 0
    # Silence is alike everywhere, and is no sign of a copy.
    digest = hashlib.sha256(np.packbits(rises).tobytes()).hexdigest()[:16] if rises.sum() > 100 else ""
    size = max(1, int(_BLOCK_S * clip.sample_rate))
    starts = (np.arange(_BLOCKS) * _BLOCK_S * clip.sample_rate).astype(int)
    blocks = samples[starts[starts + size <= len(samples), None] + np.arange(size)].astype(np.float64)
    # The taper keeps the ripple of a steady hum out of the levels, so that two hums do not look like copies.
    levels = np.square((blocks - blocks.mean(axis=1, keepdims=True)) * np.hanning(size)).sum(axis=1)
    bends = np.diff(np.log(levels + 1e-30), 2)
    signs = np.where(np.abs(bends) < 0.005, 0, np.sign(bends)).astype(int)
    return digest + ":" + "".join("-0+"[sign + 1] for sign in signs)


def site_mark(group: str) -> str:
    """A site's name as a model stores it, so that sharing the model does not share the names."""
    return hashlib.sha256(group.encode(errors="backslashreplace")).hexdigest()[:12]


def site_marks(clips: Sequence[Clip]) -> list[str]:
    return sorted({site_mark(clip.group) for clip in clips if clip.group})


def find_copies(marks: Sequence[str], among: Sequence[str]) -> list[list[int]]:
    """For each fingerprint in `marks`, the positions in `among` of the same recording."""
    if not among:
        return [[] for _ in marks]
    digests, signs = np.array([mark.partition(":")[0] for mark in among]), np.array([_signs(mark) for mark in among])
    known = np.abs(signs)
    copies = []
    for mark in marks:
        own = _signs(mark)
        shared = known @ np.abs(own)
        alike = (shared >= _FEWEST_SIGNS) & (signs @ own >= 0.85 * shared)
        copies.append(np.flatnonzero(alike | (digests == (mark.partition(":")[0] or "none"))).tolist())
    return copies


def site_groups(groups: Sequence[str | None], names: Sequence[str], marks: Sequence[str]) -> list[str]:
    """A group for every recording: its site if given, else itself, joined with those of its copies."""
    own = [group or name for group, name in zip(groups, names, strict=True)]
    parent = {group: group for group in own}

    def root(group: str) -> str:
        while parent[group] != group:
            group = parent[group]
        return group

    for group, copies in zip(own, find_copies(marks, marks), strict=True):
        for copy in copies:
            first, second = sorted((root(group), root(own[copy])))
            parent[second] = first
    return [root(group) for group in own]


def grouped(clips: Sequence[Clip]) -> list[Clip]:
    """The clips, each with the group that must stay on one side of a split."""
    groups = site_groups([c.group for c in clips], [c.name for c in clips], [fingerprint(c) for c in clips])
    return [replace(clip, group=group) for clip, group in zip(clips, groups, strict=True)]


def _signs(mark: str) -> NDArray[np.float32]:
    signs = np.zeros(_BLOCKS, np.float32)
    text = mark.partition(":")[2]
    signs[: len(text)] = ["-0+".index(sign) - 1 for sign in text]
    return signs
