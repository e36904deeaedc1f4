"""The example service, run by uvicorn on a loopback socket."""

import io
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import jsonschema
import numpy as np
import pytest
import soundfile

import leakwise

EXAMPLES = Path(__file__).parents[2] / "examples"
RATE = 8000


def encoded(samples, kind="WAV"):
    soundfile.write(file := io.BytesIO(), samples, RATE, format=kind)
    return file.getvalue()


@contextmanager
def serving(database):
    """A client of the service. The server is killed at the end, so it saves nothing on the way out."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "--app-dir", EXAMPLES, "--fd", str(listener.fileno()), "service:app"],
            env=os.environ | {"LEAKWISE_DATABASE": str(database)},
            pass_fds=[listener.fileno()],
        )
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        with httpx2.Client(base_url=address, timeout=120, trust_env=False) as client:
            yield client
    finally:
        server.kill()
        server.wait()


def push(client, sensor, samples, **params):
    pcm = (samples.T * 32768).astype("<i2").tobytes()
    return client.post(f"/sensors/{sensor}/feed", content=pcm, params={"sample_rate": RATE} | params)


def register(client, sensor, samples):
    assert client.put(f"/sensors/{sensor}/baseline", content=encoded(samples.T)).status_code == 204


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("service") / "sensors.sqlite") as client:
        yield client


@pytest.fixture(scope="module")
def pipe():
    """A minute of one simulated pipe without a leak, and a minute with one."""
    return [clip.samples[0] for clip in leakwise.simulate_water(count=2, seconds=60, seed=2)]


def test_uploads_at_once_get_what_the_library_gives(client, water, pipe):
    register(client, "valve", pipe[0][: 30 * RATE])
    baseline = water.learn_baseline(water.score_file(encoded(pipe[0][: 30 * RATE])))
    uploads = [encoded(samples[-10 * RATE :]) for samples in pipe] * 4
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda upload: client.post("/score?sensor=valve", content=upload), uploads))
    results = [leakwise.Result.from_dict(answer.raise_for_status().json()) for answer in answers]
    assert [result.verdict for result in results] == ["no_leak", "leak"] * 4
    expected = [water.score_file(upload, baseline=baseline).probability for upload in uploads[:2]]
    assert [result.probability for result in results] == expected * 4


def test_answers_fit_the_published_schema(client, pipe):
    schema = client.get("/schema").json()
    with_dropout = np.concatenate([pipe[1][: 5 * RATE], np.zeros(RATE, np.float32)])
    answer = client.post("/score?name=20240301_0200.wav", content=encoded(with_dropout)).json()
    jsonschema.validate(answer, schema)
    assert answer["start_time"] == "2024-03-01T02:00:00"
    assert answer["channels"][0]["window_scores"][-1] is None
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(answer | {"verdict": "maybe"}, schema)
    described = client.get("/openapi.json").json()["components"]["schemas"]["Result"]
    assert described["properties"].keys() == answer.keys()


def test_a_bad_upload_gets_no_verdict_and_teaches_no_baseline(client):
    too_long = encoded(np.zeros(RATE * 700, np.int16), "FLAC")
    for upload in (b"hello", too_long):
        answer = client.post("/score", content=upload)
        assert (answer.status_code, answer.json()["status"], answer.json()["verdict"]) == (422, "unreadable", None)
    assert client.put("/sensors/dead/baseline", content=encoded(np.zeros(5 * RATE))).status_code == 422
    assert client.post("/score?sensor=dead", content=b"").status_code == 404
    assert client.post("/score", content=bytes((100 << 20) + 1)).status_code == 413


def test_a_wrong_chunk_is_refused_and_leaves_the_feed_as_it_was(client, pipe):
    second = pipe[0][:RATE]
    assert push(client, "hydrant", second).status_code == 404
    register(client, "hydrant", pipe[0][: 10 * RATE])
    assert push(client, "hydrant", second).json()["elapsed_s"] == 1
    assert push(client, "hydrant", second, gap_s=-1).status_code == 400
    assert push(client, "hydrant", second, sample_rate=16_000).status_code == 400
    assert client.post("/sensors/hydrant/feed?sample_rate=8000", content=b"odd").status_code == 400
    assert push(client, "hydrant", second).json()["elapsed_s"] == 2
    assert client.delete("/sensors/hydrant/feed").status_code == 204
    assert push(client, "hydrant", second, sample_rate=16_000).json()["elapsed_s"] == 0.5


def test_interleaved_channels_are_judged_apart(client, pipe):
    usual, leaking = (samples[: 10 * RATE] for samples in pipe)
    register(client, "pair", np.stack([usual, usual]))
    result = push(client, "pair", np.stack([usual, leaking])).json()["result"]
    assert [channel["verdict"] for channel in result["channels"]] == ["no_leak", "leak"]


def test_a_feed_carries_on_after_the_server_is_killed(tmp_path, pipe):
    usual, leaking = (np.split(samples, 12) for samples in pipe)  # Chunks of 5 s.

    def alarms(client, chunks):
        return [push(client, "valve", chunk).json()["alarm"] for chunk in chunks]

    with serving(tmp_path / "sensors.sqlite") as client:
        register(client, "valve", pipe[0])
        assert alarms(client, leaking[:4]) == [False] * 4
    with serving(tmp_path / "sensors.sqlite") as client:
        assert alarms(client, leaking[4:6]) == [False, True]  # The 20 s from before count towards the 30.
    with serving(tmp_path / "sensors.sqlite") as client:
        feed = push(client, "valve", usual[0], gap_s=100).json()
        assert (feed["alarm"], feed["elapsed_s"]) == (True, 135)
        assert alarms(client, usual[1:6]) == [True] * 4 + [False]
