import csv
import json
import re
import shlex
import shutil
import subprocess
from datetime import date
from html import unescape

import numpy as np
import pytest
from click.testing import CliRunner

import leakwise as lw
from leakwise.cli import main
from leakwise.field.survey import survey
from leakwise.field.survey.clips import Sound

ODD_NAME = '=<img src=x onerror="document.title=1"></script> & {{ 1 + 1 }} 漏水'
SITES = [
    ["logger", "site", "lat", "lon", "DMA", "Status", ODD_NAME],
    [1, "Église Straße", "", "", "north", "live", ""],
    [2, ODD_NAME, -22.3, 114.1, "south", "", ODD_NAME],
]
# Loads the report in a frame, uses it, and writes down what it finds.
VISITOR = """<iframe src="out/report.html" width="360" height="900"></iframe><pre></pre><script>
onload = async () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const shown = () => all(".name").filter((name) => name.offsetHeight).map((name) => name.textContent);
  const found = {names: shown(), images: all("img").length};
  found.requests = frames[0].performance.getEntriesByType("resource").length;
  found.bars = all("svg.nights path.raised").map((path) => path.getBBox().height > 0);
  found.spectra = all("svg.spectrum").length;
  page.querySelector("button[value=quiet]").click();
  found.quiet = shown();
  page.querySelector("button[value=quiet]").click();
  const set = (selector, value, event) => {
    Object.assign(page.querySelector(selector), {value}).dispatchEvent(new Event(event));
    return shown();
  };
  found.searched = set("input", "EGLISE strasse", "input");
  set("input", "", "input");
  set("#column", "0", "change");
  found.south = set("#value", "south", "change");
  found.columns = all("#column option").slice(1, 4).map((option) => option.text);
  found.changes = all("#changes a").map((link) => link.textContent);
  found.dots = all(".map circle").length;
  found.fits = page.documentElement.scrollWidth <= 360;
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
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def run(*arguments):
    return CliRunner().invoke(main, ["survey", *map(str, arguments), "--jobs", "0"])


@pytest.fixture
def written(fleet, with_sound, tmp_path):
    with open("loggers.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(SITES)
    survey(with_sound(fleet({"01": "......", "02": "...LLL"})), "out", sites="loggers.csv", clips=1)
    return tmp_path / "out"


def test_tables_and_map(written):
    first, second = rows_of(written / "sites.csv")
    assert (first["site"], first["status"], first["leak_since"]) == ("'" + ODD_NAME, "alarm", "2024-03-04")
    assert (first["floor_db"], first["latitude"], second["site"]) == ("-35.0", "-22.3", "Église Straße")
    assert [night["verdict"] for night in rows_of(written / "nights.csv")][:6] == ["unsure"] * 3 + ["leak"] * 3
    features = json.loads((written / "sites.geojson").read_text("utf-8"))["features"]
    assert [each["geometry"] for each in features] == [{"type": "Point", "coordinates": [114.1, -22.3]}, None]
    assert features[0]["properties"]["site"] == ODD_NAME


def test_the_tables_own_columns_pass_through(written):
    features = json.loads((written / "sites.geojson").read_text("utf-8"))["features"]
    for last in (rows_of(written / "sites.csv")[-1], rows_of(written / "nights.csv")[-1], features[-1]["properties"]):
        assert (last["DMA"], last["Status (sites table)"]) == ("north", "live")
    assert "DMA" in (written / "unmatched.csv").read_text("utf-8")


def test_a_column_typed_into_an_output_is_not_lost(written, fleet):
    survey(fleet({"a": "..."}), written)  # The columns that it passed through itself may go.
    lines = (written / "sites.csv").read_text("utf-8").splitlines()
    (written / "sites.csv").write_text(f"{lines[0]},crew\n{lines[1]},Ann\n", "utf-8")
    with pytest.raises(lw.LeakwiseError, match="already exists"):
        survey(fleet({"a": "..."}), written)


@pytest.mark.parametrize("from_table", [False, True])
def test_secrets_in_addresses_reach_no_output(fleet, tmp_path, from_table):
    rows = fleet({"a": ".....RRx"}, quiet_spectrum=None)
    for each in rows:
        each["path"] = f"https://ann:hunter2@example.invalid/{each['path']}?expires=20991231&sig=hunter2"
        each |= {"start_time": "2099-12-31T00:00:00", "message": f"{each['path']}: cut short."}
    with open(tmp_path / "old.csv", "w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(each.values() for each in rows)])
    found = survey(tmp_path / "old.csv" if from_table else rows, tmp_path / "out", clips=0)
    assert (found.as_of, found["a"].status) == (date(2024, 3, 8), "watch")
    assert not [path for path in (tmp_path / "out").iterdir() if b"hunter2" in path.read_bytes()]


def test_results_that_a_spreadsheet_saved_again_rank_the_same(fleet, tmp_path):
    rows = fleet({"Église": "......RRRRRRRR", "b": "." * 14}, wander=1)
    with open(tmp_path / "results.csv", "w", encoding="cp1252", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(rows[0])
        for number, each in enumerate(rows):
            each = each | {"start_time": f"{number % 14 + 2:02}/03/2024 02:00"}
            writer.writerow(f"{cell:.2f}".replace(".", ",") if type(cell) is float else cell for cell in each.values())
    saved, clean = (survey(source) for source in (tmp_path / "results.csv", rows))
    assert [(site.site, site.status, site.leak_since) for site in saved.sites] == [
        (site.site, site.status, site.leak_since) for site in clean.sites
    ]
    assert saved["Église"].status == "alarm"


def test_a_table_that_is_no_table_of_results_is_named(tmp_path):
    (tmp_path / "results.csv").write_text("file,outcome\na.wav,leak\n")
    with pytest.raises(lw.LeakwiseError, match="Nothing could be read as a recording or a table of results"):
        survey(tmp_path / "results.csv", jobs=0)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_report_in_a_browser(written, tmp_path):
    (tmp_path / "visitor.html").write_text(VISITOR)
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--virtual-time-budget=60000", "--dump-dom", (tmp_path / "visitor.html").as_uri()]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    assert json.loads(unescape(re.search("<pre>(.*)</pre>", page)[1])) == {
        "names": [ODD_NAME, "Église Straße"],
        "images": 0,
        "requests": 0,
        "bars": [True],
        "spectra": 2,
        "quiet": ["Église Straße"],
        "searched": ["Église Straße"],
        "south": [ODD_NAME],
        "columns": ["DMA", "Status", ODD_NAME],
        "changes": [ODD_NAME],
        "dots": 1,
        "fits": True,
        "clips": [3],
    }


@pytest.mark.parametrize(("rate", "hz", "heard_hz"), [(4096, 512, 512), (48_000, 1500, 1500), (100_000, 32_000, 2000)])
def test_a_clip_keeps_a_tone(rate, hz, heard_hz):
    sound = Sound(np.sin(2 * np.pi * hz * np.arange(rate) / rate).astype(np.float32), rate)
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
            with pytest.raises(lw.LeakwiseError, match="a table that it reads"):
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
    assert "given 2 times" in run("archive", "--out", "third", "--model", "water", "--model", "ultrasonic").stderr


def test_the_next_morning_scores_only_the_new_night(fleet, with_sound):
    rows = with_sound(fleet({"a": "....RR", "b": "......"}))
    assert survey("archive", "out", jobs=0, clips=0)["a"].status == "watch"
    with_sound(fleet({"a": "      R", "b": "      ."}))
    found = survey("archive", "out", jobs=0, clips=0)
    assert (found.scoring.reused, found.scoring.total) == (len(rows), len(rows) + 2)
    assert [(site.site, site.status) for site in found.changed] == [("a", "alarm")]


def test_a_simulated_fleet_in_two_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulated = CliRunner().invoke(main, ["simulate", "fleet", "--out", "fleet", "--sites", "12", "--nights", "21"])
    surveyed = run(*shlex.split(simulated.stdout.splitlines()[-1])[2:])
    assert surveyed.exit_code == 0 and "simulated" in surveyed.stderr
    sites = {each["site"]: each for each in rows_of("fleet/survey/sites.csv")}
    expected = {"burst": "alarm", "leak": "alarm", "repaired leak": "cleared", "logger off its pipe": "dead"}
    for truth in rows_of("fleet/truth.csv"):
        site = sites[truth["site"]]
        if truth["story"] == "leak from the start":
            assert site["status"] in ("alarm", "watch")
        else:
            assert site["status"] == expected.get(truth["story"], "quiet"), truth
        assert (site["incident"] == "1") == (truth["story"] == "burst")
        assert site["weekly"] == ("Saturday Sunday" if truth["story"] == "weekend pump" else "")
    (tmp_path / "fleet/findings.csv").write_text("site,date,finding\n")
    with pytest.raises(lw.LeakwiseError, match="already exists"):
        lw.simulate_fleet("fleet")
