import json
from dataclasses import replace
from datetime import UTC, datetime

import jsonschema
import numpy as np
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

import leakwise as lw


@pytest.fixture(scope="module")
def results(water, sounds):
    pair = np.stack([sounds.leak(), np.zeros(80_000)])
    pair[0, 5000] = np.nan
    stamped = replace(water.score(pair, 8000), start_time=datetime(2024, 3, 1, 2, tzinfo=UTC), path="Straße.wav")
    return [stamped, water.score(sounds.leak(), 2000), water.score_file(b"no sound")]


def test_a_result_survives_json_and_meets_its_schema(results):
    schema = lw.Result.json_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    for result in results:
        stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        jsonschema.validate(stored, schema)
        again = lw.Result.from_dict(stored)
        assert again.to_dict() == stored
        assert (again.events, again.quiet_spectrum) == (result.events, result.quiet_spectrum)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(stored | {"verdict": "maybe"}, schema)
    with pytest.raises(lw.LeakwiseError, match="verdict"):
        lw.Result.from_dict(stored | {"verdict": "no_leak"})


def test_a_result_serves_as_a_fastapi_response(results):
    app = FastAPI()

    @app.get("/{index}")
    def get(index: int) -> lw.Result:
        return results[index]

    client = TestClient(app)
    for index, result in enumerate(results):
        assert lw.Result.from_dict(client.get(f"/{index}").json()).to_dict() == result.to_dict()
    assert "window_scores" in json.dumps(client.get("/openapi.json").json())
