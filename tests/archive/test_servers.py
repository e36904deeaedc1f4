"""On real HTTP and FTP servers, on loopback."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
import traceback
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import soundfile

from leakwise import LeakwiseError, score_archive
from leakwise.archive import read_results, score_to_table
from leakwise.archive.addresses import inner_name, public, without_secrets
from leakwise.archive.journal import journal_path
from leakwise.archive.remote import Remote

OUT = Path("out.csv")
NAMES = ["a b/20240101_0200.wav", "c/d.wav", "e.wav"]


def rows():
    return [(row["path"].split("/in/")[1], row["status"], row["missing"]) for row in read_results(OUT)]


def all_that_is_stored():
    return b"".join(path.read_bytes() for path in Path().glob("*out.csv*"))


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def send_head(self):
        if status := self.server.fault(self):
            return self.send_error(status)
        return super().send_head()

    def send_header(self, name, value):
        is_start = self.headers.get("Range", "").startswith("bytes=0-")
        if name == "Content-Length" and self.server.is_like_nginx:
            super().send_header("ETag", f'"5f5e100-{int(value):x}"')
            value = min(int(value), int(self.headers["Range"][8:]) + 1) if is_start else value
            self.length = int(value)
        super().send_header(name, value)

    def copyfile(self, source, target):
        self.server.sent += target.write(source.read(getattr(self, "length", self.server.cut_at)))


@pytest.fixture
def web(record, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    record(*(f"in/{name}" for name in NAMES))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=os.getcwd())) as server:
        server.fault, server.cut_at = lambda request: None, -1
        server.is_like_nginx, server.sent = False, 0
        server.handle_error = lambda *arguments: None  # A client may hang up once it has the head of a file.
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


FTP_SERVER = """
import os
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.filesystems import AbstractedFS
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.servers import FTPServer

class Files(AbstractedFS):
    def listdir(self, path):
        if os.path.exists(os.path.join(path, "locked")):
            raise PermissionError(13, "Permission denied")
        return super().listdir(path)

FTPHandler.authorizer, FTPHandler.abstracted_fs = DummyAuthorizer(), Files
FTPHandler.authorizer.add_user("ann", "hunter2", os.getcwd())
server = FTPServer(("127.0.0.1", 0), FTPHandler)
print(server.address[1], flush=True)
server.serve_forever()
"""


@pytest.fixture
def ftp(record):
    record(*(f"in/{name}" for name in NAMES))
    with subprocess.Popen(
        [sys.executable, "-c", FTP_SERVER], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            server.url = f"ftp://ann:hunter2@127.0.0.1:{int(server.stdout.readline())}/in"
            yield server
        finally:
            server.kill()


@pytest.mark.parametrize("source", ["web/in", "web/in/", "web/in/**/*.wav", "ftp", "ftp/**/*.wav"])
def test_a_server_resumes_and_notices_other_content_of_the_same_size_and_time(request, record, stand_in, source):
    server = request.getfixturevalue(source[:3])
    url = (server.url if source.startswith("ftp") else f"http://ann:hunter2@{server.host}") + source[3:]
    assert score_to_table(url, OUT, stand_in).counts == {"no_leak": 3}
    assert next(read_results(OUT))["start_time"].hour == 2
    stand_in.scored()
    assert score_to_table(url, OUT, stand_in).reused == 3
    assert stand_in.scored() == []

    before = os.stat("in/e.wav")
    record("in/e.wav", level=0.75)
    os.utime("in/e.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    shutil.rmtree("in/c")
    summary = score_to_table(url, OUT, stand_in)
    assert (summary.counts, summary.reused, summary.missing) == ({"no_leak": 1, "leak": 1}, 1, 2)
    assert b"hunter2" not in all_that_is_stored()
    score_to_table(url, OUT, stand_in, prune=True)
    assert len(rows()) == 2


def test_an_etag_of_size_and_time_is_checked_against_the_start_of_the_file_alone(web, stand_in):
    web.is_like_nginx = True
    for level, reused in ((0.25, 0), (0.75, 0), (0.75, 1)):
        soundfile.write("in/e.wav", np.full(50_000, level), 8000)
        os.utime("in/e.wav", (1e8, 1e8))
        web.sent = 0
        assert score_to_table(f"http://{web.host}/in/e.wav", OUT, stand_in).reused == reused
    assert web.sent == 2048


def test_a_large_file_comes_whole_from_either_server(web, ftp, stand_in):
    soundfile.write("in/long.wav", np.linspace(0, 0.9, 3_000_000), 8000)
    urls = [f"http://{web.host}/in/long.wav", f"{ftp.url}/long.wav"]
    assert score_to_table(urls, OUT, stand_in).counts == {"leak": 2}
    assert score_to_table(urls, OUT, stand_in).reused == 2
    with Remote(urls).open(public(urls[1])) as file:
        assert file.read(4) == b"RIFF"


@pytest.mark.parametrize("kind", ["web", "ftp"])
def test_a_folder_that_cannot_be_listed_gets_a_row_and_is_not_pruned(request, stand_in, kind):
    server = request.getfixturevalue(kind)
    url = server.url if kind == "ftp" else f"http://{server.host}/in/"
    score_to_table(url, OUT, stand_in)
    Path("in/c/locked").touch()
    server.fault = lambda request: 503 if request.path.startswith("/in/c") else None
    summary = score_to_table(url, OUT, stand_in, prune=True)
    assert (summary.unjudged, summary.unreachable, summary.missing) == (1, 1, 0)
    assert "could not be listed" in summary.failures[0]
    assert rows()[1:] == [("c", "unreadable", False), ("c/d.wav", "ok", False), ("e.wav", "ok", False)]


@pytest.mark.parametrize("is_named", [True, False])
def test_prune_during_an_outage_deletes_nothing(web, record, stand_in, is_named):
    urls = [f"http://{web.host}/in/e.wav"]
    score_to_table(urls, OUT, stand_in)
    web.fault = lambda request: 503
    score_to_table([*record("x/in/local.wav"), *urls * is_named], OUT, stand_in, prune=True)
    assert ("e.wav", "ok", False) in rows()
    web.fault = lambda request: None
    assert score_to_table(urls, OUT, stand_in).reused == 1


def test_a_download_that_fails_part_way_is_unreadable_and_tried_again(web, stand_in):
    soundfile.write("in/e.wav", np.linspace(0, 0.9, 100_000), 8000)
    url = f"http://{web.host}/in/e.wav"
    web.cut_at = 50_000
    assert score_to_table(url, OUT, stand_in).counts == {"unreadable": 1}
    web.cut_at = -1
    statuses = iter([503] * 4)  # One more than a file's own tries, so it takes the second round.
    web.fault = lambda request: request.command == "GET" and next(statuses, None)
    assert score_to_table(url, OUT, stand_in).counts == {"leak": 1}
    assert rows() == [("e.wav", "ok", False)]


def test_a_server_that_stops_sending_is_given_up(web, stand_in):
    web.fault = lambda request: request.command == "GET" and "d.wav" in request.path and time.sleep(20)
    results = score_archive(f"http://{web.host}/in/", stand_in, timeout_s=2)
    assert ["given up" in result.message for result in results] == [False, True, False]


def test_a_signature_is_not_stored_or_parsed_and_a_new_one_resumes(web, stand_in):
    url = f"http://{web.host}/in/e.wav?X-Amz-Date=20240506T070809Z&X-Amz-Signature=hunter"
    score_to_table(url + "2", OUT, stand_in)
    assert score_to_table(url + "3", OUT, stand_in).reused == 1
    assert [(row["path"], row["start_time"]) for row in read_results(OUT)] == [(url.partition("?")[0], None)]
    for status in (403, 404, 503):
        web.fault = lambda request, status=status: status
        summary = score_to_table([url + "2", "in/c"], OUT, stand_in)
        assert b"hunter" not in all_that_is_stored() + repr(summary).encode()


def test_files_that_differ_only_in_their_query_each_get_a_row(web, stand_in):
    urls = [f"http://{web.host}/in/e.wav?{query}&token=hunter2" for query in ("id=1", "id=2", "unit=1", "unit=2")]
    assert score_to_table(urls, OUT, stand_in).total == 4


@pytest.mark.parametrize("password", ["hunter2", "hunter2@x", "hunter2/x", "hunter2#x"])
@pytest.mark.parametrize("form", ["http://ann:{}@{}/absent", "zip://*.wav::http://ann:{}@{}/absent.zip"])
def test_an_error_shows_no_password(web, stand_in, form, password):
    url = form.format(password, web.host)
    with pytest.raises(LeakwiseError, match="could not be listed") as caught:
        score_archive(url, stand_in)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("url", "shown", "name"),
    [
        ("sftp://ann:a@b@host:22/a@b.wav", "sftp://host:22/a@b.wav", "host:22/a@b.wav"),
        ("https://token@host/a%20b.wav?sig=1/2#x", "https://host/a%20b.wav", "host/a b.wav"),
        ("http://host:80/a@b.wav", "http://host:80/a@b.wav", "host:80/a@b.wav"),
        ("simplecache::ftp://ann:a/b@host/a.wav", "simplecache::ftp://host/a.wav", "host/a.wav"),
        ("abfs://box@account/a.wav?sv=1&sig=2", "abfs://box@account/a.wav", "box@account/a.wav"),
        ("s3://bucket/a?.wav", "s3://bucket/a?.wav", "bucket/a?.wav"),
        ("zip://12:30@a.wav::b.zip", "zip://12:30@a.wav::b.zip", "12:30@a.wav"),
    ],
)
def test_only_secrets_leave_an_address(url, shown, name):
    assert (public(url), inner_name(url)) == (shown, name)
    assert without_secrets(f"No answer (url='{url}').") == f"No answer (url='{shown}')."


def test_a_journal_and_a_table_of_version_0_1_0_lose_their_secrets_and_keep_their_history(web, stand_in):
    stored = Path(__file__).parents[1] / "stored/0.1.0"
    shutil.copy(stored / ".results.jsonl.leakwise-journal", journal_path(OUT))
    with closing(sqlite3.connect(journal_path(OUT))) as database, database:
        values = json.loads(database.execute("SELECT record FROM results WHERE verdict = 'leak'").fetchone()[0])[0]
        for name in ("e.wav?sig=hunter1", "gone.wav?sig=hunter2", "gone.wav?sig=hunter3", "deleted.wav?sig=hunter4"):
            url = f"http://ann:hunter5@{web.host}/in/{name}&se=2024-03-01T02:00:00"
            values[0], values[10] = url, f"{url}: A note."
            row = url.replace("/", "\0").encode(), url.encode(), url.encode(), json.dumps([values, []])
            database.execute("INSERT INTO results VALUES (?, ?, ?, '9 a', 'old', 'recording', 'ok', 'leak', ?)", row)
        database.execute("DELETE FROM results WHERE key = ?", row[:1])
    header = (stored / "results.csv").read_text(encoding="utf-8").splitlines()[0].split(",")
    Path("old.jsonl").write_text(json.dumps(dict(zip(header, values, strict=True))))
    (old,) = read_results("old.jsonl")
    assert (old["path"], old["start_time"]) == (f"http://{web.host}/in/deleted.wav", None)
    assert old["message"] == f"{old['path']}: A note."

    score_to_table("in/c", OUT, stand_in)
    assert b"hunter" not in all_that_is_stored()
    history = [(row["path"], row["verdict"], row["start_time"]) for row in read_results(OUT) if "://" in row["path"]]
    assert history == [(f"http://{web.host}/in/{name}.wav", "leak", None) for name in ("e", "gone")]
