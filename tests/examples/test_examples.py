import http.client
import io
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile

EXAMPLES = Path(__file__).parents[2] / "examples"


def encoded(samples, kind):
    soundfile.write(file := io.BytesIO(), samples, 8000, format=kind)
    return file.getvalue()


@pytest.fixture
def post():
    pytest.importorskip("gunicorn", reason="the forking server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = f"--preload --workers 2 --threads 2 --no-control-socket --bind fd://{listener.fileno()} service:app"
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options.split()], cwd=EXAMPLES, pass_fds=[listener.fileno()]
        )
        port = listener.getsockname()[1]

    def send(body):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request("POST", "/score", body, {"Connection": "close"})
        with connection.getresponse() as response:
            return response.status, json.load(response)

    yield send
    server.terminate()
    server.wait()


def test_the_service_answers_from_two_forked_workers(post, water, sounds):
    upload, answers = encoded(sounds.leak(), "WAV"), []
    with ThreadPoolExecutor(8) as pool:
        while len({answer["worker"] for _, answer in answers}) < 2 and len(answers) < 2000:
            answers += pool.map(post, [upload] * 16)
    assert len({answer["worker"] for _, answer in answers}) == 2
    expected = (200, "leak", water.score_file(upload).probability)
    assert {(status, answer["verdict"], answer["probability"]) for status, answer in answers} == {expected}
    for bad in (b"hello", encoded(np.zeros(8000 * 700, np.int16), "FLAC")):
        status, answer = post(bad)
        assert (status, answer["status"], answer["verdict"]) == (422, "unreadable", None)


def test_the_monitor_raises_and_clears():
    printed = subprocess.check_output([sys.executable, EXAMPLES / "monitor.py"], text=True)
    assert printed.splitlines() == ["  90 s: alarm raised", " 150 s: alarm cleared"]
