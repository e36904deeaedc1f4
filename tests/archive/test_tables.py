import csv
import os
from datetime import datetime
from pathlib import Path

import pytest

from leakwise import LeakwiseError
from leakwise.archive import is_results_table, read_results, score_to_table


def csv_rows(path="out.csv"):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("out", ["out.csv", "out.jsonl", "out.parquet"])
def test_any_name_reads_back_unchanged(record, stand_in, out):
    names = ["'=a.wav", "-1.wav", "20240102_0304.wav", "=1+1.wav", "Straße/漏水.wav", 'a,"b"\n\r;\u2028.wav']
    record(*names, os.fsdecode(b"\xff.wav"))
    score_to_table(".", out, stand_in)
    rows = list(read_results(out))
    assert [row["path"] for row in rows] == [*names, "\\xff.wav"]
    assert rows[2] == {
        "path": names[2],
        "status": "ok",
        "verdict": "no_leak",
        "probability": 0.25,
        "start_time": datetime(2024, 1, 2, 3, 4),
        "duration_s": None,
        "sample_rate": 100,
        "floor_db": -42.5,
        "spread_db": None,
        "model": "stand-in@1",
        "message": None,
        "reasons": "It is steady. It is loud.",
        "device": None,
        "clipped": False,
        "missing": False,
        "reason_codes": None,
        "quiet_spectrum": None,
        "excess_db": None,
    }
    assert is_results_table(out)


def test_text_is_guarded_against_formulas_and_numbers_are_not(record, stand_in):
    names = record(*sorted(f"{mark}1.wav" for mark in "=+-@\t\r"))
    Path("=empty.wav").touch()
    score_to_table(".", "out.csv", stand_in)
    judged = [(row["path"], row["floor_db"]) for row in csv_rows() if row["status"] == "ok"]
    assert judged == [("'" + name, "-42.5") for name in names]
    assert [row["message"][:11] for row in csv_rows() if row["message"]] == ["'=empty.wav"]


@pytest.mark.parametrize(
    ("per", "columns", "expected"),
    [
        ("channel", ["channel", "verdict"], ["0 leak", "1 leak", " ", "0 no_leak"]),
        ("event", ["start_s", "event_time"], ["102.0 2024-01-01T00:01:42", "1018.0 2024-01-01T00:16:58", " ", " "]),
        (
            "window",
            ["channel", "start_s", "score"],
            ["0 102.0 0.75", "0 1018.0 ", "1 102.0 0.75", "1 1018.0 ", "  ", "0 102.0 0.25", "0 1018.0 "],
        ),
    ],
)
def test_finer_rows_are_ordered_and_lose_no_recording(record, stand_in, per, columns, expected):
    record("20240101_0000.wav", level=0.75, channels=2)
    record("quiet.wav")
    Path("empty.wav").touch()
    score_to_table(".", "out.csv", stand_in, per=per)
    assert [" ".join(row[column] for column in columns) for row in csv_rows()] == expected
    assert score_to_table(".", "out.parquet", stand_in, per=per).unjudged == 1
    with pytest.raises(LeakwiseError, match="--per recording"):
        next(read_results("out.parquet"))


def test_other_files_are_not_results(record, stand_in):
    for name in ("a.csv", "a.jsonl", "a.parquet"):
        Path(name).write_text("1\n2\n")
        assert not is_results_table(name)
        with pytest.raises(LeakwiseError, match=name):
            next(read_results(name))
    with pytest.raises(LeakwiseError, match=r"\.jsonl or \.parquet"):
        score_to_table(record("a.wav"), "out.xlsx", stand_in)


HEADER = "path,status,verdict,probability,start_time,duration_s,sample_rate,floor_db,model,clipped,device"


def saved(*lines, separator=";", encoding="utf-8"):
    Path("saved.csv").write_text("\r\n".join([HEADER.replace(",", separator), *lines]), encoding=encoding)
    return list(read_results("saved.csv"))


def test_csv_is_marked_as_utf8_for_excel(record, stand_in):
    score_to_table(record("église.wav"), "out.csv", stand_in)
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfpath,")


@pytest.mark.parametrize(
    "cells",
    [
        "ok;leak;0,986;01.03.2024 02:00;4,096;8.000;-20,3;w;WAHR",
        "OK;Leak;98.6%;3/1/24 2:00 AM;4.096;8,000.00;(20.3);w;TRUE",
        "ok;leak;0,986;01/03/2024;4,096;8\u202f000;\u221220,3;w;VRAI",
        "ok;leak;9.86E-01;45352.0835069444;4.096;8000;-20.3;w;1",
        "ok;leak;0.986;2024-03-01 02:00:15;4.096;8,000;-20.3;w;True",
        "ok;leak;0.986;1-Mar-24 02:00;4.096;8000;-20.3;w;true",
    ],
)
def test_a_table_that_a_spreadsheet_saved_again_reads_the_same(record, cells):
    original = saved("20240301_020015.wav;ok;leak;0.986;2024-03-01T02:00:15;4.096;8000;-20.3;w;True")
    assert saved(f"20240301_020015.wav;{cells}") == original
    assert original[0]["start_time"] == datetime(2024, 3, 1, 2, 0, 15)
    assert (original[0]["duration_s"], original[0]["sample_rate"], original[0]["clipped"]) == (4.096, 8000, True)


@pytest.mark.parametrize(("separator", "encoding"), [(";", "cp1252"), ("\t", "utf-16"), (",", "utf-8")])
def test_a_table_saved_in_another_encoding_keeps_its_accents(record, separator, encoding):
    names = ["rue de l'église/a.wav", "Hauptstraße/b.wav", "Mühlenweg/c.wav"]
    lines = [f"{name};ok;leak;0.9;;;;;w".replace(";", separator) for name in names]
    assert [row["path"] for row in saved(*lines, separator=separator, encoding=encoding)] == names


@pytest.mark.parametrize(("later", "month"), [("13/03/2024 02:00", 3), ("01/13/2024 02:00", 1)])
def test_one_date_settles_the_order_of_day_and_month_for_all(record, later, month):
    rows = saved("a.wav;ok;leak;1;01/03/2024 02:00;;;;w", f"b.wav;ok;leak;1;{later};;;;w")
    assert [row["start_time"].month for row in rows] == [month, month]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("ok;leak;0,9;01/03/2024 02:00;;;;w", "day or the month first"),
        ("ok;leak;0,9;02:00;;;;w", "lacks its day"),
        ("ok;leak;0,9;#####;;;;w", "start_time '#####'"),
        ("ok;leak;9862;;;;;w", "dropped its decimal point"),
        ("ok;dug up;0,9;;;;;w", "verdict 'dug up'"),
        ("ok;leak;n/a;;;;;w", "no probability"),
        ("ok;;0,9;;;;;w", "does not go with"),
        ("ok;leak;0,9;;;;;w;perhaps", "neither true nor false"),
        ("ok;leak;0,9;;;;;w;;2,48E+15", "took for a number"),
    ],
)
def test_a_cell_that_is_open_to_doubt_is_named(record, cells, cause):
    with pytest.raises(LeakwiseError, match=f"row 2, .*{cause}"):
        saved(f"a.wav;{cells}")
