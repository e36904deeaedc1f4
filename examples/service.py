"""A web service that judges uploads and follows live feeds. Its alarms survive a restart.

    pip install fastapi uvicorn
    uvicorn --app-dir examples service:app

LEAKWISE_MODEL names the model, and LEAKWISE_DATABASE the SQLite file. Run one process for each database, since a feed
lives in that process's memory between chunks. There is no login: put the service behind your own.
"""

import json
import os
import sqlite3
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse

import leakwise

MAX_BYTES = 100 << 20
MAX_SECONDS = 600  # A small compressed upload can decode to days of sound.
DATABASE = os.environ.get("LEAKWISE_DATABASE", "sensors.sqlite")


@dataclass
class Sensor:
    baseline: leakwise.Baseline
    state: bytes | None = None  # Of its feed, after the last chunk.
    stream: leakwise.Stream | None = None
    sample_rate: float | None = None  # Of that stream.
    lock: threading.Lock = field(default_factory=threading.Lock)  # A stream takes one thread at a time.


@dataclass
class Feed:
    alarm: bool
    elapsed_s: float
    result: leakwise.Result


detector = leakwise.Detector(os.environ.get("LEAKWISE_MODEL"))
sensors: dict[str, Sensor] = {}


def query(statement: str, *values: str | bytes | None) -> list[Any]:
    with closing(sqlite3.connect(DATABASE, timeout=30)) as database, database:
        return database.execute(statement, values).fetchall()


def save(name: str, sensor: Sensor) -> None:
    query("REPLACE INTO sensors VALUES (?, ?, ?)", name, json.dumps(sensor.baseline.to_dict()), sensor.state)


def find(name: str) -> Sensor:
    if name not in sensors:
        raise HTTPException(404, f"The sensor {name} has no baseline. PUT a recording without a leak to it first.")
    return sensors[name]


@asynccontextmanager
async def start_up(_: FastAPI) -> AsyncIterator[None]:
    query("CREATE TABLE IF NOT EXISTS sensors (name TEXT PRIMARY KEY, baseline TEXT NOT NULL, state BLOB)")
    for name, baseline, state in query("SELECT name, baseline, state FROM sensors"):
        sensors[name] = Sensor(leakwise.Baseline.from_dict(json.loads(baseline)), state)
    detector.warm_up()
    yield


async def limited_body(request: Request) -> bytes:
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BYTES:
            raise HTTPException(413, f"The body is over {MAX_BYTES:,} bytes. Send a shorter recording.")
    return bytes(body)


Body = Annotated[bytes, Depends(limited_body)]
# FastAPI cannot see a body that a dependency reads, so the routes declare it.
BINARY = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}}

# The routes are not async, so FastAPI runs them in threads. Those share the detector, which releases the GIL.
app = FastAPI(title="Leak detection", lifespan=start_up)


@app.exception_handler(leakwise.LeakwiseError)
def refuse(_: Request, error: leakwise.LeakwiseError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 400)


@app.post("/score", openapi_extra=BINARY)
def score(body: Body, response: Response, sensor: str | None = None, name: str | None = None) -> leakwise.Result:
    """Judge a recording against its sensor's baseline. `name` is the file's. One that gets no verdict gives 422."""
    baseline = None if sensor is None else find(sensor).baseline
    result = detector.score_file(body, name=name, baseline=baseline, max_seconds=MAX_SECONDS)
    response.status_code = 200 if result.status == "ok" else 422
    return result


@app.get("/schema")
def schema() -> dict[str, Any]:
    """The JSON Schema of a result."""
    return leakwise.Result.json_schema()


@app.put("/sensors/{name}/baseline", status_code=204, openapi_extra=BINARY)
def learn_baseline(name: str, body: Body) -> None:
    """Learn what a sensor usually hears, from a recording without a leak. A running feed carries on against it."""
    result = detector.score_file(body, max_seconds=MAX_SECONDS)
    if result.status != "ok":
        raise HTTPException(422, result.message)
    baseline = detector.learn_baseline(result)
    sensor = sensors.setdefault(name, Sensor(baseline))
    with sensor.lock:
        sensor.baseline, sensor.stream = baseline, None
        save(name, sensor)


@app.post("/sensors/{name}/feed", openapi_extra=BINARY)
def push(name: str, body: Body, sample_rate: float, gap_s: float = 0) -> Feed:
    """Take the next chunk: interleaved 16-bit little-endian PCM. `gap_s` is the time lost or slept before it."""
    sensor = find(name)
    with sensor.lock:
        channels = len(sensor.baseline.channels)
        if len(body) % (2 * channels):
            raise HTTPException(400, f"{len(body)} bytes are not whole frames of {channels} 16-bit samples.")
        if sensor.stream is None or sample_rate != sensor.sample_rate:  # A saved state refuses another rate.
            sensor.stream = detector.stream(sample_rate, baseline=sensor.baseline, state=sensor.state)
            sensor.sample_rate = sample_rate
        stream = sensor.stream
        if gap_s:
            stream.gap(gap_s)
        stream.push(np.frombuffer(body, "<i2").reshape(-1, channels).T)
        sensor.state = stream.state()
        save(name, sensor)
        return Feed(stream.alarm, stream.elapsed_s, stream.result())


@app.delete("/sensors/{name}/feed", status_code=204)
def forget_feed(name: str) -> None:
    """Forget a feed and its alarm, as when the sensor is moved or its rate changes."""
    sensor = find(name)
    with sensor.lock:
        sensor.state = sensor.stream = None
        save(name, sensor)
