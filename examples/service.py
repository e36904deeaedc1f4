"""A web service that judges uploaded recordings.

pip install flask gunicorn
gunicorn --chdir examples --preload --workers 2 --threads 4 --bind 127.0.0.1:8000 service:app
curl --data-binary @recording.wav http://127.0.0.1:8000/score
"""

import os

from flask import Flask, Response, jsonify, request

import leakwise

MAX_SECONDS = 600  # A small compressed upload can decode to days of sound.

detector = leakwise.Detector(os.environ.get("LEAKWISE_MODEL"))
detector.warm_up()  # With --preload this runs once, and the workers inherit it.

app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = 100 << 20


@app.post("/score")
def score() -> tuple[Response, int]:
    result = detector.score_file(request.get_data(), max_seconds=MAX_SECONDS)
    return jsonify(result.to_dict() | {"worker": os.getpid()}), 200 if result.status == "ok" else 422
