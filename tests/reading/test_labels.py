import pytest

from leakwise import LeakwiseError
from leakwise.reading import LabelledRecording, read_labels


@pytest.fixture
def labels(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.wav").touch()
    (tmp_path / "é.wav").touch()

    def labels(text):
        (tmp_path / "labels.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_labels(tmp_path)

    return labels


@pytest.mark.parametrize(
    "text",
    [
        "path,label,group\nsub/a.wav,leak,007\né.wav,no_leak,\n",
        "\ufeffSurvey of 2024\r\n;;\r\n File Name ;LABEL;Site\r\nsub\\a.wav;Leak;007\r\n;;\r\né.wav;No Leak;\r\n",
        "group\tnotes\tlabel\tpath\n007\tloud, steady\t1\t.\\SUB\\A.WAV\n\t\t0.0\te\u0301.wav",
        'path, label, group\n"sub/a.wav", TRUE, 007\npath, label, group\né.wav, normal\né.wav, NoLeak\n',
        "path;label;group\r\nsub/a.wav;leak;007\r\né.wav;no_leak;\r\n".encode("cp1252"),
        "path\tlabel\tgroup\r\nsub/a.wav\tleak\t007\r\né.wav\tno_leak\t\r\n".encode("utf-16"),
    ],
)
def test_tables_as_people_write_them(labels, tmp_path, text):
    assert labels(text) == [
        LabelledRecording(tmp_path / "sub/a.wav", True, "007"),
        LabelledRecording(tmp_path / "é.wav", False),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\npath,label\n\nsub/a.wav,maybe\n", "row 4: the label 'maybe'"),
        ("path,label\nsub/a.wav,leak?\n", "row 2: the label"),
        ("path,label\nsub/a.wav,-1\n", "row 2: the label"),
        ("path,label\nsub/a.wav,\n", "row 2: the label ''"),
        ("path,label\nb.wav,leak\n", "row 2: there is no file 'b.wav'"),
        ("path,label\nsub/a.wav,1\n./sub/a.wav,0\n", "rows 2 and 3"),
        ("path,label,label\nsub/a.wav,1,0\n", "Row 2: the columns headed label"),
        ("path,label,domain\nsub/a.wav,1,lab\n", "row 2: the domain 'lab'"),
        ('path,label,note\nsub/a.wav,1,"loud\né.wav,0,\n', "Row 2 opens a quote"),
        ("path,kind\nsub/a.wav,1\n", "path and label"),
        ("path,label\n", "no recordings"),
        ("path,label,group\né.wav,1,#REF!\n", "Row 2: the group is #REF!"),
    ],
)
def test_a_fault_names_its_row(labels, text, cause):
    with pytest.raises(LeakwiseError, match=cause):
        labels(text)


@pytest.mark.parametrize(
    ("encoding", "group"),
    [("cp1252", name) for name in ("São João", "Château", "5 °C £3")]
    + [("utf-8", "Doga 👨‍💻 ✅"), ("cp1251", "улица Ленина"), ("cp949", "서울특별시 중앙로")],
)
def test_names_keep_their_letters(labels, encoding, group):
    assert labels(f"path,label,group\nsub/a.wav,1,{group}\n".encode(encoding))[0].group == group


def test_one_site_spelled_two_ways_is_one_group(labels):
    found = labels("path,label,group,domain\nsub/a.wav,1,Mill Lane,Source\né.wav,0,mill  lane,TARGET\n")
    assert [(one.group, one.domain) for one in found] == [("Mill Lane", "source"), ("Mill Lane", "target")]


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("Leak-Metal", (True, "metal")),
        ("NoLeak-NonMetal", (False, "non_metal")),
        ("Leak-NonMetal", (True, "non_metal")),
        ("no leak", (False, None)),
        ("NOLEAK", (False, None)),
        ("leak-free", (False, None)),
        ("normal", (False, None)),
        ("leak_study/leak", (True, None)),
        ("no_leak/1", (False, None)),
        ("leak/0", (True, None)),
        ("0", (False, None)),
        ("1", (True, None)),
        ("unsorted", None),
        ("leak_vs_noleak", None),
        ("not_a_leak", None),
        ("leak repaired", None),
    ],
)
def test_folders_named_for_their_label(tmp_path, folder, expected):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "a.wav").touch()
    if expected is None:
        with pytest.raises(LeakwiseError, match="not in a folder named for a label"):
            read_labels(tmp_path)
    else:
        assert [(one.leak, one.category) for one in read_labels(tmp_path)] == [expected]


@pytest.mark.parametrize("root", ["no_leak", "NoLeak-Metal", "normal running"])
def test_a_folder_of_leak_free_recordings_may_be_given_itself(tmp_path, root):
    for site in ("north", "south"):
        (tmp_path / root / site).mkdir(parents=True)
        (tmp_path / root / site / "a.wav").touch()
    assert [(one.leak, one.group) for one in read_labels(tmp_path / root)] == [(False, "north"), (False, "south")]


@pytest.mark.parametrize(("root", "files"), [("leak survey", ["a.wav"]), ("normal", ["a.wav", "leak/b.wav"])])
def test_the_name_of_a_folder_that_may_hold_both_labels_decides_nothing(tmp_path, root, files):
    for file in files:
        (tmp_path / root / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / root / file).touch()
    with pytest.raises(LeakwiseError, match="not in a folder named for a label"):
        read_labels(tmp_path / root)


def test_the_other_folders_are_the_group(tmp_path):
    for folder in ("leak/north", "no_leak/north", "south/leak"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.wav").touch()
    assert [one.group for one in read_labels(tmp_path)] == ["north", "north", "south"]


@pytest.mark.parametrize("folder", ["leak/normal_pressure", "leak_tests/0", "leak_study/no_leak"])
def test_folders_that_disagree_are_an_error(tmp_path, folder):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "a.wav").touch()
    with pytest.raises(LeakwiseError, match="disagree"):
        read_labels(tmp_path)


def test_the_logger_folders_agree_with_their_table(real_data, tmp_path):
    for folder in (real_data / "loggers").glob("*Leak*"):
        (tmp_path / folder.name).symlink_to(folder)
    by_table, by_folder = (
        {one.path.name: one.leak for one in read_labels(d)} for d in (real_data / "loggers", tmp_path)
    )
    assert by_table == by_folder
    assert sum(by_table.values()) == 25
