"""On a real S3-compatible server, SeaweedFS, on loopback. conda-forge has it as `seaweedfs`."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import fsspec
import pytest

from leakwise.archive import read_results, score_to_table

WEED = shutil.which("weed")
pytestmark = pytest.mark.skipif(not WEED, reason="SeaweedFS is not installed: there is no `weed` on the PATH")

KEY, SECRET = "dummy-key", "dummy-secret"
PORTS = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]


class Store:
    def __init__(self, folder):
        (folder / "data").mkdir(parents=True)
        keys = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        with ExitStack() as stack:
            ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in PORTS]
        self.folder, self.ports = folder, dict(zip(PORTS, ports, strict=True))
        self.endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.processes = []

    def _weed(self, *arguments):
        command = WEED, "-logtostderr", *arguments, "-ip.bind=127.0.0.1"
        with open(self.folder / "log", "a") as log:
            self.processes.append(subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log))

    def start_storage(self):
        ports = [f"-{name}={port}" for name, port in self.ports.items() if not name.startswith("s3")]
        small = "-master.volumeSizeLimitMB=16", "-volume.minFreeSpace=0", "-volume.max=64"
        private = "-ip=127.0.0.1", "-master.telemetry=false", f"-filer.localSocket={self.folder}/filer"
        self._weed("server", "-dir=data", "-filer", "-master.peers=none", *ports, *small, *private)

    def start_gateway(self):
        filer = f"-filer=127.0.0.1:{self.ports['filer.port']}.{self.ports['filer.port.grpc']}"
        ports = f"-port={self.ports['s3.port']}", f"-port.grpc={self.ports['s3.port.grpc']}", "-port.iceberg=0"
        self._weed("s3", filer, "-config=s3.json", f"-localSocket={self.folder}/s3", *ports)
        s3, deadline = fsspec.filesystem("s3"), time.monotonic() + 120
        while True:
            assert time.monotonic() < deadline and all(process.poll() is None for process in self.processes)
            try:
                if not s3.ls("", refresh=True):
                    s3.call_s3("create_bucket", Bucket="loggers")
                s3.pipe("loggers/ready", b"ready")
                return s3.rm_file("loggers/ready")
            except Exception:
                time.sleep(0.2)

    def stop_last(self):
        process = self.processes.pop()
        process.kill()
        process.wait()


@pytest.fixture
def store(tmp_path_factory, monkeypatch):
    store = Store(tmp_path_factory.mktemp("s3"))
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    client = {"key": KEY, "secret": SECRET, "endpoint_url": store.endpoint, "client_kwargs": {"region_name": "local"}}
    # The client's own tries would make each file of the outage take many seconds.
    monkeypatch.setitem(fsspec.config.conf, "s3", client | {"config_kwargs": {"retries": {"total_max_attempts": 1}}})
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    try:
        store.start_storage()
        store.start_gateway()
        yield store
    finally:
        while store.processes:
            store.stop_last()


def test_a_bucket_gives_the_local_table_despite_an_outage(store, record, stand_in):
    names = [f"night {n // 100}/{n}_20240301_0200.wav" for n in range(1050)]  # S3 lists 1,000 keys to a page.
    for n, name in enumerate(names):
        record(f"loggers/{name}", level=(n + 1) / 1100)
    # A gateway that has just started drops a few uploads.
    s3 = fsspec.filesystem("s3", config_kwargs={"retries": {"total_max_attempts": 10}})
    s3.pipe({f"loggers/{name}": Path("loggers", name).read_bytes() for name in names}, batch_size=16)
    score_to_table("loggers", "local.csv", stand_in)

    def fail_part_way(done, total):
        if done > 900 and len(store.processes) == 2:
            store.stop_last()

    broken = score_to_table("s3://loggers", "s3.csv", stand_in, jobs=1, prune=True, progress=fail_part_way)
    assert broken.total == 1050
    assert 0 < broken.counts["unreadable"] == broken.unjudged < 150

    # While the bucket cannot even be listed, its history stays.
    score_to_table(["s3://loggers", *record("other.wav")], "s3.csv", stand_in, prune=True)
    judged = 1050 - broken.unjudged
    assert sum(row["path"].startswith("s3") and row["status"] == "ok" for row in read_results("s3.csv")) == judged

    store.start_gateway()
    assert score_to_table("s3://loggers", "s3.csv", stand_in, jobs=1).reused == judged
    assert Path("s3.csv").read_bytes().replace(b"s3://", b"") == Path("local.csv").read_bytes()

    s3.rm("loggers/night 10", recursive=True)
    summary = score_to_table("s3://loggers", "s3.csv", stand_in, prune=True)
    assert (summary.reused, summary.missing, len(list(read_results("s3.csv")))) == (1000, 50, 1000)
