"""A user's program, which mypy and pyright check and nothing runs.

Both report an ignore that they do not need, so each marked line fails the check unless they catch its mistake.
"""

from typing import assert_type

import leakwise as lw


def right(detector: lw.Detector) -> None:
    result = detector.score_file("night.wav", max_seconds=60)
    assert_type(result, lw.Result)
    assert_type(result.status, lw.Status)
    assert_type(result.verdict, lw.Verdict | None)
    assert_type(result.channels[0], lw.ChannelResult)
    assert_type(result.events[0], lw.Event)
    assert_type(detector.stream(8000), lw.Stream)
    assert_type(lw.score_to_table("recordings", "results.csv"), lw.Summary)
    assert_type(lw.train("labels.csv", "mine.onnx", epochs=1).model, lw.Model)
    assert_type(lw.dsp.instruction_set(), str)
    assert_type(lw.__version__, str)


def misspelt(detector: lw.Detector) -> None:
    lw.Detecter("water")  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
    detector.score([0.0], 8000).verdikt  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]  # noqa: B018
    lw.mfcc([0.0], 8000, n_mel=40)  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]
    lw.read("night.wav", samplerate=8000)  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]
    lw.train("labels.csv", "mine.onnx", epoch=1)  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]
    lw.reproduce("all", "results", efort="quick")  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]
    detector.score_file("night.wav", max_second=60)  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]
    lw.score_archive("recordings", base_line="usual.json")  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]
