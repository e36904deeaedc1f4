import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from leakwise import UnreadableError, read
from leakwise.detection.result import ChannelResult, Event, Result


@dataclass
class StandIn:
    log: Path
    name: str = "stand-in@1"
    pause_s: float = 0
    is_default: bool = False

    def warm_up(self):
        pass

    def scored(self):
        """The names scored since the last call."""
        names = self.log.read_text(errors="replace").split("\0")[:-1] if self.log.exists() else []
        self.log.unlink(missing_ok=True)
        return sorted(names)

    def score_file(self, source, *, name, **options):
        with open(self.log, "ab") as log:
            log.write(os.fsencode(name) + b"\0")
        time.sleep(self.pause_s)
        if "crash" in name:
            os.kill(os.getpid(), signal.SIGKILL)
        if "hang" in name:
            time.sleep(600)
        if "bug" in name:
            raise ZeroDivisionError("oops")
        try:
            recording = read(source, name=name, **options)
        except UnreadableError as error:
            return Result(status="unreadable", model=self.name, message=str(error), path=name)
        level = float(recording.samples.max())
        judgement = {"status": "ok", "verdict": "leak" if level > 0.5 else "no_leak", "probability": level}
        windows = {"window_times": np.array([102.0, 1018.0]), "window_scores": np.array([level, np.nan], np.float32)}
        return Result(
            model=self.name,
            path=name,
            floor_db=-42.5,
            reasons=("It is steady.", "It is loud."),
            sample_rate=recording.sample_rate,
            start_time=recording.start_time,
            events=tuple(Event(start=t, end=t + 9, channel=0, probability=1) for t in (1018, 102) if level > 0.5),
            channels=tuple(ChannelResult(channel=n, **judgement, **windows) for n in range(len(recording.samples))),
            **judgement,
        )
