"""Follow a live feed and say when the alarm changes. The feed here is simulated: a leak starts, and is repaired."""

import numpy as np

import leakwise
from leakwise.simulation.water import SAMPLE_RATE, simulate_water

sound, leaking = (clip.samples[0] for clip in simulate_water(count=2, seconds=60, seed=2))
feed = np.concatenate([sound, leaking, sound])

detector = leakwise.Detector("water")
baseline = detector.learn_baseline(detector.score(sound, SAMPLE_RATE))

with detector.stream(SAMPLE_RATE, baseline=baseline) as stream:
    alarm = False
    for chunk in np.split(feed, 1800):
        if stream.push(chunk) and stream.alarm != alarm:
            alarm = stream.alarm
            print(f"{stream.elapsed_s:4.0f} s: alarm {'raised' if alarm else 'cleared'}")
