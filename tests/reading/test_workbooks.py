import zipfile

import numpy as np
import pytest

from leakwise import LeakwiseError, read
from leakwise.reading import read_table

RELATIONSHIP = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SITES = {"site": ["site id"], "note": []}


def text_cell(place, text):
    return f'<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>'


def save_xlsx(path, rows, merges=""):
    cells = "".join(f'<row r="{number}">{row}</row>' for number, row in rows.items())
    parts = {
        "_rels/.rels": f'<Relationships><Relationship Id="w" Target="xl/workbook.xml" Type="{RELATIONSHIP}/'
        'officeDocument"/></Relationships>',
        "xl/workbook.xml": '<workbook><sheets><sheet name="A" r:id="s"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": '<Relationships><Relationship Id="s" Target="worksheets/a.xml" '
        f'Type="{RELATIONSHIP}/worksheet"/></Relationships>',
        "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>',
        "xl/worksheets/a.xml": f"<worksheet><sheetData>{cells}</sheetData>{merges}</worksheet>",
    }
    return save(path, parts)


def save_ods(path, rows):
    spaces = {name: f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0" for name in ("office", "table", "text")}
    spaces["calcext"] = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"
    declared = " ".join(f'xmlns:{name}="{space}"' for name, space in spaces.items())
    empty = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    table = empty + "".join(f"<table:table-row><table:table-cell/>{row}</table:table-row>" for row in rows)
    content = (
        f'<office:document-content {declared}><office:body><office:spreadsheet><table:table table:name="A">{table}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return save(path, {"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def ods_cell(text, attributes=""):
    return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'


def save(path, parts):
    with zipfile.ZipFile(path, "w") as book:
        for name, content in parts.items():
            book.writestr(name, content)
    return path


def test_a_workbook_keeps_its_row_numbers_and_repeats_merged_cells(tmp_path):
    rows = {3: text_cell("B3", "Site ID"), 5: '<c r="B5"><v>7573</v></c>', 6: '<c r="C6"><v>1</v></c>'}
    path = save_xlsx(tmp_path / "a.xlsx", rows, '<mergeCells><mergeCell ref="B5:B6"/></mergeCells>')
    found = read_table(path, SITES, required=["site"])
    assert [(row.number, row["site"], row["note"]) for row in found] == [(5, "7573", ""), (6, "7573", "")]


def test_merged_opendocument_cells_are_repeated_and_other_columns_kept(tmp_path):
    rows = [
        ods_cell("site") + ods_cell("Make"),
        ods_cell("north", 'table:number-rows-spanned="2"') + ods_cell("a"),
        "<table:covered-table-cell/>" + ods_cell("b"),
        "<table:table-cell/>" + ods_cell("c") + ods_cell("x"),
        ods_cell("south"),
    ]
    found = read_table(save_ods(tmp_path / "a.ods", rows), SITES)
    assert [(row.number, row["site"], row.extra) for row in found] == [
        (4, "north", {"Make": "a"}),
        (5, "north", {"Make": "b"}),
        (7, "south", {"Make": ""}),
    ]


def test_an_error_cell_is_not_an_empty_one(tmp_path):
    excel = save_xlsx(tmp_path / "a.xlsx", {3: text_cell("A3", "site"), 4: '<c r="A4" t="e"><v>#REF!</v></c>'})
    error = ods_cell("#REF!", 'office:string-value="" calcext:value-type="error"')
    for path in (excel, save_ods(tmp_path / "a.ods", [ods_cell("site") + ods_cell("note"), error + ods_cell("x")])):
        with pytest.raises(LeakwiseError, match="Row 4: the site is #REF!"):
            read_table(path, SITES)


@pytest.mark.parametrize(("first_ms", "start"), [(0, "2024-03-04T00:00:00"), (-200, "2024-03-03T23:59:59.800000")])
def test_a_time_of_exactly_midnight_is_a_time(tmp_path, first_ms, start):
    samples = np.random.default_rng(5).normal(0, 0.1, 400).astype(np.float32)
    rows = {1: text_cell("A1", "Time") + text_cell("B1", "x")}
    for number, sample in enumerate(samples, start=2):
        day = 45355 + (first_ms + number - 2) / 86_400_000
        rows[number] = f'<c r="A{number}" s="1"><v>{day}</v></c><c r="B{number}"><v>{sample!s}</v></c>'
    recording = read(save_xlsx(tmp_path / "a.xlsx", rows))
    np.testing.assert_array_equal(recording.samples, [samples])
    assert (recording.sample_rate, recording.start_time.isoformat()) == (1000, start)
