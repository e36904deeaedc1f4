import zipfile
from datetime import UTC, date, datetime

import pytest

from leakwise import LeakwiseError
from leakwise.field.survey import survey

DAYS = [datetime(2024, 3, day, 2) for day in (2, 3, 4)]


def nights_by_site(found):
    return {site.site: [night.date.day for night in site.nights] for site in found.sites}


@pytest.mark.parametrize(
    "layout",
    [
        "data/{id}/{t:%Y%m%d_%H%M}.wav",
        "data/{id}/rec_{t:%Y-%m-%dT%H%M%S}.wav",
        "data/{id}/audio/{t:%Y%m%d}.wav",
        "data/{id}/{t:%Y/%m}/{t:%Y%m%d_%H%M}.wav",
        "data/{id}/{t:%Y/%m/%d/%H%M}.wav",
        "data/{id}/{t:%Y-%m-%d}/rec.wav",
        "data/{id}/{count:03}_{t:%Y%m%d_%H%M}.wav",
        "data/{id}_{t:%Y%m%d_%H%M}.wav",
        "{id}_{t:%Y%m%d_%H%M}.wav",
        "data/{t:%Y%m%d_%H%M}_{id}.wav",
        "data/{count:03}_{id}-{t:%Y%m%d}.wav",
        "data/{t:%Y-%m-%d}/{id}.wav",
        "data/{t:%Y-%m-%d}/{id}_{t:%H%M}.wav",
        "data/batch{t:%d}/{id}/{t:%Y%m%d_%H%M}.wav",
        "data/batch{t:%d}/{id}_{t:%Y%m%d_%H%M}.wav",
        "data/{id}/{t:%Y/%B}/{t:%Y%m%d_%H%M}.wav",
        "data/{id}/{t:%b %Y}/{t:%Y%m%d_%H%M}.wav",
        "data/{id}/{t:%d-%m-%Y}/{t:%Y%m%d_%H%M}.wav",
        "data/{id}/week {t.day}/{t:%Y%m%d_%H%M}.wav",
        "data/{id}/{t:%Y%m%d}_{t:%a}.wav",
        "data/{id}/{t:%Y%m%d} night {t.day}.wav",
        "data/{id}_{t.day:03}_{t:%Y%m%d_%H%M}.wav",
        "C:\\data\\{id}\\{t:%Y%m%d_%H%M}.wav",
        "zip://{t:%Y%m%d_%H%M}.wav::data/{id}.zip",
    ],
)
def test_layouts(row, table, layout):
    files = [(logger, time) for logger in ("05574", "00241") for time in DAYS]
    rows = [row(layout.format(id=logger, t=time, count=count)) for count, (logger, time) in enumerate(files)]
    assert nights_by_site(survey(rows)) == {"05574": [1, 2, 3], "00241": [1, 2, 3]}
    joined = survey(rows, sites=table("logger,site\n5574,Mill Lane\n241,Quay\n"))
    assert (nights_by_site(joined), joined.unmatched) == ({"Mill Lane": [1, 2, 3], "Quay": [1, 2, 3]}, [])


@pytest.mark.parametrize("layout", ["{t:%Y-%m-%d}/02h1{take}.wav", "{t:%Y%m%d}_021{take}_take{take}.wav"])
def test_two_takes_a_night_are_one_logger(row, layout):
    rows = [row(f"d/{site}/" + layout.format(t=t, take=take)) for site in "ab" for t in DAYS for take in (1, 7)]
    assert nights_by_site(survey(rows)) == {"a": [1, 2, 3], "b": [1, 2, 3]}


PATHS = {
    "Mill Lane/05574_20240302_0200.wav": "05574",
    "Mill Lane/20240302_0200.wav": "Mill Lane",
    "Mill Lane/audio/March/rec_20240302.wav": "Mill Lane",
    "Quay/north_20240302.wav": "Quay/north",
    "archive/Pier_20240302.wav": "Pier",
    "d/03/20240302.wav": "03",
    "d/2011/20240302.wav": "2011",
    "data/2024-03-02/1017.wav": "1017",
    "05574/2024/03/02/0217.wav": "05574",
    "week9/05574/rec_2024-03-02T020000.wav": "05574",
    "https://example.org/Mill%20Lane/20240302.wav?id=20250101": "Mill Lane",
}


@pytest.mark.parametrize("path", PATHS)
def test_a_name_depends_on_no_other_file(row, path):
    others = [row(other) for other in PATHS if PATHS[other] != PATHS[path]]
    others.append(row("Mill Lane/99999_20240302_0200.wav"))
    for rows in ([row(path)], [row(path), *others]):
        site = next(site for site in survey(rows).sites if path in [night.path for night in site.nights])
        assert site.site == PATHS[path]


def test_loggers_with_one_name_keep_it_and_are_ranked_apart(fleet):
    rows = fleet({"north/1001": ".....RRR", "south/1001": "........"})
    found = survey(rows)
    assert [(site.site, site.logger, site.status) for site in found.sites] == [
        ("1001", "north/1001", "alarm"),
        ("1001", "south/1001", "quiet"),
    ]
    assert survey(rows, logger_pattern="{logger}/{logger}/*").sites[0].site == "north/1001"


def test_names_that_only_count_the_files_are_pointed_out(row):
    found = survey([row(f"Quay/{t.day:03}_{t:%Y%m%d}.wav") for t in DAYS])
    assert "only count the files" in " ".join(found.notes)


@pytest.mark.parametrize("folder", ["logger_{}", "L{}", "{} Mill Lane"])
def test_the_table_finds_an_id_inside_a_folders_name(row, table, folder):
    rows = [row(f"d/{folder.format(logger)}/{t:%Y%m%d}.wav") for logger in ("05574", "00241") for t in DAYS]
    found = survey(rows, sites=table("logger,site\n5574,Mill\n241,Quay\n"))
    assert nights_by_site(found) == {"Mill": [1, 2, 3], "Quay": [1, 2, 3]}


def test_counted_and_plain_names_in_one_folder(row):
    names = ["011_05576-20240302", "012_05576-20240303", "172496_20240302_0330", "172496_20240303_0330"]
    assert nights_by_site(survey([row(f"d/{name}.wav") for name in names])) == {"05576": [1, 2], "172496": [1, 2]}


def test_namesakes_in_two_districts_stay_apart(row):
    rows = [row(f"d/{zone}/{n}_{t:%Y%m%d}.wav") for zone in ("north", "south") for n in ("01", "02") for t in DAYS]
    assert set(nights_by_site(survey(rows))) == {"north/01", "north/02", "south/01", "south/02"}


def test_a_shared_folder_merges_no_loggers(row, table):
    rows = [row(f"d/Quay/{side}_{t:%Y%m%d}.wav") for side in ("north", "south") for t in DAYS]
    found = survey(rows, sites=table("logger,site\n1,Quay\n"))
    assert [(site.site, site.logger, len(site.nights)) for site in found.sites] == [
        ("Quay", "d/Quay/north", 3),
        ("Quay", "d/Quay/south", 3),
    ]
    assert "No recording matches the sites table" in survey(rows, sites=table("logger\nPier\n")).notes[0]


def test_too_many_recordings_are_refused_before_scoring(fleet, with_sound, monkeypatch, tmp_path):
    monkeypatch.setattr("leakwise.field.survey.run.MAX_RECORDINGS", 2)
    rows = with_sound(fleet({"a": "..."}))
    for source in (rows, "archive"):
        with pytest.raises(LeakwiseError, match="at most 2 recordings"):
            survey(source, "out")
    assert not (tmp_path / "out" / "results.csv").exists()


def test_metadata_gives_logger_and_time(row, table):
    rows = [row(f"data/{name}{t.day}.wav", time=t, device=f"24F3{name}") for name in "AB" for t in DAYS]
    assert nights_by_site(survey(rows)) == {"24F3A": [1, 2, 3], "24F3B": [1, 2, 3]}
    assert nights_by_site(survey(rows, sites=table("serial,site\n24f3a,Quay\n")))["Quay"] == [1, 2, 3]


def test_names_that_tell_nothing_do_not_split_a_folder(row):
    rows = [row(f"d/{site}/{t.toordinal() * 7919:X}.wav", time=t) for site in "ab" for t in DAYS]
    assert nights_by_site(survey(rows)) == {"a": [1, 2, 3], "b": [1, 2, 3]}


def test_loggers_that_cannot_be_told_apart_are_pointed_out(row):
    found = survey([row(f"d/{name}{t.day}.wav", time=t) for name in "AB" for t in DAYS])
    assert "two recordings at one instant" in found.notes[0]


def test_zones_are_converted_only_on_request(row):
    rows = [row("a/1.wav", time=datetime(2024, 3, 2, 8, tzinfo=UTC))]
    assert survey(rows).as_of == date(2024, 3, 1)
    assert survey(rows, timezone="Asia/Hong_Kong").as_of == date(2024, 3, 2)


def test_patterns(row):
    rows = [row(f"d/{t:%d-%m-%Y_%H%M} unit {n} (rev {t.day}).wav") for n in (7, 8) for t in DAYS] + [row("d/test.wav")]
    with pytest.raises(LeakwiseError, match="--time-pattern"):
        survey(rows)
    found = survey(rows, time_pattern="%d-%m-%Y_%H%M", logger_pattern="* unit {logger} (*)")
    assert nights_by_site(found) == {"7": [1, 2, 3], "8": [1, 2, 3]}
    assert ([each.name for each in found.unmatched], found.unused) == (["d/test.wav"], 1)
    with pytest.raises(LeakwiseError, match="No path fits"):
        survey(rows, time_pattern="%d-%m-%Y_%H%M", logger_pattern="x{logger}x")


def test_what_does_not_match_is_listed_and_still_ranked(fleet, table):
    found = survey(fleet({"01": "...", "02": "LLL"}), sites=table("logger,site\n1,Quay\n3,Pier\n"))
    assert [(site.site, site.status) for site in found.sites] == [
        ("02", "watch"),
        ("Pier", "missing"),
        ("Quay", "quiet"),
    ]
    assert [(each.what, each.logger) for each in found.unmatched] == [("file", "02")] * 3 + [("site", "3")]


def test_ids_that_differ_only_in_zeros_are_not_mixed_up(fleet, table):
    rows = fleet({"007": "LLL", "07": "..."})
    exact = survey(rows, sites=table("logger,site\n007,Quay\n07,Pier\n"))
    assert (exact["Quay"].status, exact["Pier"].status) == ("watch", "quiet")
    assert survey(rows, sites=table("logger,site\n7,Quay\n"))["Quay"].nights == []


@pytest.mark.parametrize(
    "text",
    [
        "logger,site,from,to\n7,Quay,2024-02-20,2024-03-05\n7,Pier,2024-03-06,\n",
        "logger,site,from,to\n7,Quay,2024-02-20,2024-03-05\n7,Pier,2024-03-05,\n",
        "logger,site,from\n7,Pier,2024-03-05\n7,Quay,\n",
        "logger,site,to\n7,Pier,\n7,Quay,2024-03-05\n",
        "Loggers 2024\n\nLogger ID;Location;Installed\n7.0;Quay;20/02/2024\n\n7;Pier;05/03/2024 14:30\n",
        "logger,site,from\n7,Quay,2/20/24\n7,Pier,3/5/24\n",
        "logger,site,from\n7,Quay,20-Feb-24\n7,Pier,5 March 2024\n",
        "logger,site,from\n,,(date)\n7,Quay,\n7,Pier,2024-03-05\nTotal,2,\nChecked by the night shift\n",
        "logger,site,from\n7,Quay,45342\n7,Pier,45356\n",
    ],
)
def test_a_moved_logger(fleet, table, text):
    found = survey(fleet({"007": "LLLL...."}), sites=table(text))
    assert nights_by_site(found) == {"Quay": [1, 2, 3, 4], "Pier": [5, 6, 7, 8]}
    # The quiet at its new site does not clear the old one.
    assert (found["Quay"].status, found["Quay"].logger_state, found["Pier"].status) == ("watch", "removed", "quiet")


def test_recordings_outside_a_stay_count_for_no_listed_site(fleet, table):
    found = survey(fleet({"7": "........"}), sites=table("logger,site,from\n7,Quay,2024-03-05\n"))
    assert nights_by_site(found) == {"Quay": [4, 5, 6, 7, 8], "7 (unplaced)": [1, 2, 3]}
    assert (found["7 (unplaced)"].status, len(found.unmatched)) == ("removed", 3)


def test_a_new_loggers_gain_is_no_rise(fleet, table):
    rows = fleet({"1": "......"}) + fleet({"2": "      ......"}, gain=15)
    found = survey(rows, sites=table("logger,site,from,to\n1,Quay,,2024-03-07\n2,Quay,2024-03-07,\n"))
    assert (len(found["Quay"].nights), found["Quay"].status, found["Quay"].logger) == (12, "quiet", "2")


def test_two_loggers_at_one_site_are_ranked_apart(fleet, table):
    found = survey(fleet({"1": "LLL", "2": "..."}), sites=table("logger,site\n1,Quay\n2,Quay\n"))
    assert [(site.site, site.status) for site in found.sites] == [("Quay (1)", "watch"), ("Quay (2)", "quiet")]


@pytest.mark.parametrize("cells", ["22.5;-114.25", "22,5;-114,25", "22°30'N;114°15'00\"W", "N 22.5;114.25 W"])
def test_coordinates(fleet, table, cells):
    site = survey(fleet({"1": "."}), sites=table(f"site;lat;lng\n1;{cells}\n"))["1"]
    assert (site.latitude, site.longitude) == (22.5, -114.25)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("logger,site\n7,Quay\n7,Pier\n", "Rows 2 and 3 put logger 7 in two places"),
        ("logger,from\n7,03/04/2024\n", "Row 2.*whether the day or the month"),
        ("logger,from\n7,soon\n", "Row 2.*'soon'"),
        ("logger,from,to\n7,2024-03-09,2024-03-01\n", "before it starts"),
        ("logger,lat,lon\n7,836000,816000\n", "WGS 84"),
        ("logger,lat,lon\n7,22.3,\n", "only one of"),
        ("logger\n2.43E+15\n", "rounded the logger's id"),
        ("colour,size\nred,3\n", "No header row"),
    ],
)
def test_faults_in_the_table_name_their_cause(fleet, table, text, cause):
    with pytest.raises(LeakwiseError, match=cause):
        survey(fleet({"7": "."}), sites=table(text))


def test_eastings_and_northings_need_their_grid(fleet, table):
    pytest.importorskip("pyproj")
    # The Ordnance Survey's worked example, Caister water tower, to the few metres of a datum shift with no grid file.
    for cells in ("651409.903;313177.270", "651,410;313,177", "651.409,9;313 177,3"):
        sites = table(f"logger;Easting;Northing\n1;{cells}\n2;;\n")
        site = survey(fleet({"1": "."}), sites=sites, crs="EPSG:27700")["1"]
        assert (site.latitude, site.longitude) == pytest.approx((52.65798, 1.71605), abs=1e-4)
    unplaced = survey(fleet({"1": "..."}), sites=sites)
    assert unplaced["1"].latitude is None and "Easting and Northing" in unplaced.notes[0]
    for crs, cause in (("EPSG:2326", "Row 2.*outside the area"), ("Narnia", "names no map grid")):
        with pytest.raises(LeakwiseError, match=cause):
            survey(fleet({"1": "."}), sites=sites, crs=crs)
    with pytest.raises(LeakwiseError, match="no columns headed easting"):
        survey(fleet({"1": "."}), sites=table("logger\n1\n"), crs="EPSG:27700")


def test_neighbours_that_rose_together_are_one_incident(fleet, table):
    histories = {"a": "......+++", "b": "......LLL", "c": ".....RRRR", "earlier": "..RRRRRRR", "far": "......RRR"}
    norths = {"a": 0, "b": 0.002, "c": 0.004, "earlier": 0.003, "far": 0.008}  # A thousandth of a degree is 111 m.
    sites = table("logger,lat,lon\n" + "".join(f"{name},{north},180\n" for name, north in norths.items()))
    found = survey(fleet(histories), sites=sites)
    (incident,) = found.incidents
    assert (incident.sites, incident.pair, round(incident.distance_m)) == (("b", "c", "a"), ("b", "c"), 222)
    assert [found[name].incident for name in histories] == [1, 1, 1, None, None]
    assert found["c"].correlate_with == "b"


def test_a_workbook_that_turned_ids_and_dates_into_numbers(fleet, tmp_path):
    pytest.importorskip("python_calamine")
    rows = [["Logger", "Site", "From"], [7, "Quay", 45342], [7, "Pier", 45356]]
    cell = {int: "<c><v>{}</v></c>", str: '<c t="inlineStr"><is><t>{}</t></is></c>'}
    body = "".join(f"<row>{''.join(cell[type(value)].format(value) for value in row)}</row>" for row in rows)
    relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    parts = {
        "_rels/.rels": f'<Relationships><Relationship Id="r" Type="{relations}/officeDocument" '
        'Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns:r="{relations}"><sheets><sheet name="A" r:id="r"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f'<Relationships><Relationship Id="r" Type="{relations}/worksheet" '
        'Target="worksheets/sheet1.xml"/></Relationships>',
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{body}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(tmp_path / "loggers.xlsx", "w") as workbook:
        for name, text in parts.items():
            workbook.writestr(name, text)
    found = survey(fleet({"007": "........"}), sites=tmp_path / "loggers.xlsx")
    assert nights_by_site(found) == {"Quay": [1, 2, 3, 4], "Pier": [5, 6, 7, 8]}
