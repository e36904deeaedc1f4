import csv
import json
import re
import shutil
import subprocess
from datetime import date, timedelta
from html import unescape

import numpy as np
import pytest
from click.testing import CliRunner

import leakwise as lw
from leakwise.cli import main
from leakwise.field.survey import survey
from leakwise.field.survey.sounds import Sound
from leakwise.reading import read_labels

ODD_NAME = '=<img src=x onerror="document.title=1"></script> & 漏水'
# Loads the report in a frame, uses it, and writes down what it finds.
VISITOR = """<iframe src="out/report.html" width="1200" height="900"></iframe><pre></pre><script>
onload = async () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const shown = () => all(".name").filter((name) => name.offsetHeight).map((name) => name.textContent);
  const found = {names: shown(), images: all("img").length};
  found.requests = frames[0].performance.getEntriesByType("resource").length;
  found.bars = all("svg.nights path.leak").map((path) => path.getBBox().height > 0);
  found.spectra = all("svg.spectrum").length;
  page.querySelector("button[value=quiet]").click();
  found.quiet = shown();
  found.clips = await Promise.all(all("audio").map((audio) => new Promise((done) => {
    audio.onloadedmetadata = () => done(audio.duration);
    audio.onerror = () => done("error");
    audio.load();
  })));
  document.querySelector("pre").textContent = JSON.stringify(found);
};
setInterval(() => { for (let i = 0; i < 2e6 && !document.querySelector("pre").firstChild; i += 1e4); }, 1);
</script>"""


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def run(*arguments):
    return CliRunner().invoke(main, ["survey", *map(str, arguments), "--jobs", "0"])


@pytest.fixture
def written(fleet, with_sound, tmp_path):
    with open("loggers.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["logger", "site", "lat", "lon"], [1, "Quay", "", ""], [2, ODD_NAME, -22.3, 114.1]])
    survey(with_sound(fleet({"01": "......", "02": "...LLL"})), "out", sites="loggers.csv", clips=1)
    return tmp_path / "out"


def test_tables_and_map(written):
    first, second = rows_of(written / "sites.csv")
    assert (first["site"], first["status"], first["leak_since"]) == ("'" + ODD_NAME, "alarm", "2024-03-04")
    assert (first["floor_db"], first["latitude"], second["site"]) == ("-35.0", "-22.3", "Quay")
    assert [night["verdict"] for night in rows_of(written / "nights.csv")][:6] == ["no_leak"] * 3 + ["leak"] * 3
    features = json.loads((written / "sites.geojson").read_text("utf-8"))["features"]
    assert [each["geometry"] for each in features] == [{"type": "Point", "coordinates": [114.1, -22.3]}, None]
    assert features[0]["properties"]["site"] == ODD_NAME


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_report_in_a_browser(written, tmp_path):
    (tmp_path / "visitor.html").write_text(VISITOR)
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--virtual-time-budget=60000", "--dump-dom", (tmp_path / "visitor.html").as_uri()]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    assert json.loads(unescape(re.search("<pre>(.*)</pre>", page)[1])) == {
        "names": [ODD_NAME, "Quay"],
        "images": 0,
        "requests": 0,
        "bars": [True],
        "spectra": 2,
        "quiet": ["Quay"],
        "clips": [3],
    }


@pytest.mark.parametrize(("rate", "hz", "heard_hz"), [(4096, 512, 512), (48_000, 1500, 1500), (100_000, 32_000, 2000)])
def test_spectrum_and_clip_keep_a_tone(rate, hz, heard_hz):
    sound = Sound(np.sin(2 * np.pi * hz * np.arange(rate) / rate).astype(np.float32), rate)
    frequencies, levels = sound.spectrum()
    assert frequencies[levels.argmax()] == pytest.approx(hz, rel=0.02)
    clip = lw.read(sound.clip())
    assert np.abs(np.fft.rfft(clip.samples[0])).argmax() / clip.duration_s == pytest.approx(heard_hz, abs=1)


def test_a_report_is_written_without_the_recordings(fleet, tmp_path):
    survey(fleet({"a": "LLL"}), tmp_path)
    assert "could not be opened" in (tmp_path / "report.html").read_text("utf-8")


def test_only_its_own_files_are_replaced(written, fleet):
    rows = fleet({"a": "..."})
    survey(rows, written)
    assert not (written / "sites.geojson").exists()
    for name in ("report.html", "sites.csv"):
        (written / name).write_text("logger\na\n")
        with pytest.raises(lw.LeakwiseError, match=f"{name} already exists"):
            survey(rows, written)
        assert (written / name).read_text() == "logger\na\n"
        if name == "sites.csv":
            with pytest.raises(lw.LeakwiseError, match="its own sites table"):
                survey(rows, written, sites=written / name, force=True)
        survey(rows, written, force=True)
    assert rows_of(written / "sites.csv")[0]["site"] == "a"


def test_deleted_recordings_keep_their_nights_until_pruned(fleet, with_sound, tmp_path):
    with_sound(fleet({"a": "..."}))
    run("archive", "--out", "out", "--jobs", 0)
    (tmp_path / "archive/a/20240302_0200.wav").unlink()
    for options, nights in (([], 3), (["--prune"], 2)):
        run("archive", "--out", "out", "--jobs", 0, *options)
        assert len(rows_of("out/nights.csv")) == nights


def test_command_scores_once_and_takes_results(fleet, with_sound, tmp_path):
    with_sound(fleet({"a": "...", "b": "..L"}))
    (tmp_path / "archive/b/20240305_0200.wav").touch()
    first, again = (run("archive", "--out", "archive/survey") for _ in range(2))
    assert (first.exit_code, again.exit_code) == (1, 1), first.output
    assert "Night of 2024-03-04" in first.stdout and "6 unchanged" in again.stderr
    assert run("archive/survey/results.csv", "--out", "second").exit_code == 1
    assert rows_of("second/sites.csv") == rows_of("archive/survey/sites.csv")
    from_memory = survey(lw.score_archive("archive", jobs=0))
    assert [(site.site, site.status) for site in from_memory.sites] == [
        (each["site"], each["status"]) for each in rows_of("second/sites.csv")
    ]
    assert run("archive", "--out", "third", "--persistence", 1, 1).exit_code == 2


def test_lasting_real_leaks_rank_above_one_bad_night(shared, tmp_path):
    """Every real leak recording runs for five nights or more at one site, and for one night at another."""
    labelled = read_labels(shared / "data" / "loggers" / "labels.csv")
    leaks, quiet = ([each.path for each in labelled if each.leak == leak] for leak in (True, False))
    for number, (leak, background) in enumerate(zip(leaks, quiet, strict=False)):
        for kind, leaking in (("lasting", range(number % 6, 10)), ("once", [number % 10]), ("never", [])):
            (folder := tmp_path / "fleet" / f"{kind}-{number}").mkdir(parents=True)
            for night in range(10):
                name = f"{date(2024, 3, 1) + timedelta(days=night):%Y%m%d}_0200.wav"
                (folder / name).symlink_to(leak if night in leaking else background)

    found = survey(tmp_path / "fleet", jobs=0)
    lasting, once, never = ([found[f"{kind}-{i}"] for i in range(len(leaks))] for kind in ("lasting", "once", "never"))
    # No recording is picked for its verdict, so the few that the model misjudges are allowed for.
    assert np.mean([first.rank < second.rank for first in lasting for second in once]) > 0.85
    assert [site.status == "alarm" for site in once] == [site.status == "alarm" for site in never]
    assert not found.loud_nights
