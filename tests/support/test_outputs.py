import csv
import os
import stat
from xml.etree import ElementTree

import pytest

from leakwise._support.cells import write_csv
from leakwise._support.outputs import replacing
from leakwise._support.text import printable


def replace(path):
    with replacing(path) as scratch:
        scratch.write_text("new")
        return stat.S_IMODE(scratch.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_an_output_keeps_its_mode_and_is_private_while_it_is_written(tmp_path, mode):
    out = tmp_path / "out"
    out.touch()
    out.chmod(mode)
    assert replace(out) == 0o600
    assert (out.read_text(), stat.S_IMODE(out.stat().st_mode)) == ("new", mode)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_output_that_is_a_link_stays_one(tmp_path, link):
    target, out = tmp_path / "share/target", tmp_path / "out"
    target.parent.mkdir()
    target.write_text("old")
    link(target, out)
    replace(out)
    assert out.samefile(target)
    assert target.read_text() == "new"
    assert not list(tmp_path.rglob("*.partial"))


def test_csv_is_marked_as_utf8_and_holds_no_formula(tmp_path):
    write_csv(tmp_path / "a.csv", ["site", "=level"], [["Straße", -1.5], ["=1+1", None], [os.fsdecode(b"\xff"), 2]])
    with open(tmp_path / "a.csv", encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [["\ufeffsite", "'=level"], ["Straße", "-1.5"], ["'=1+1", ""], ["\\xff", "2"]]


def test_printable_text_is_valid_in_svg_and_inert_on_a_terminal():
    shown = printable("a\x1b[2J\x9b\x00\u202e\uffff\udcff\u3000é")
    assert shown == "a\\x1b[2J\\x9b\\x00\\u202e\\uffff\\xff\u3000é"
    assert ElementTree.fromstring(f"<text>{shown}</text>").text == shown
