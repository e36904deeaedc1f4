from datetime import date

import pytest

from leakwise import LeakwiseError, survey
from leakwise.reading import read_labels


@pytest.fixture
def visited(fleet, table):
    """Site a, after findings given as {day of March: finding}."""

    def run(history, findings, **more):
        text = "site,date,finding\n" + "".join(f"a,2024-03-{day:02},{word}\n" for day, word in findings.items())
        rows = fleet({"a": history} | {f"peer{number}": "." * len(history) for number in range(4)})
        return survey(rows, findings=table(text, "findings.csv"), **more)

    return run


@pytest.mark.parametrize("finding", ["known_noise", "nothing_found"])
@pytest.mark.parametrize(
    ("history", "status"),
    [
        (".....++++", "quiet"),  # The crew came this morning.
        (".....++++" + "+" * 40, "quiet"),
        (".....++++++++LLL", "alarm"),
        (".....RRRRRRRR.......", "quiet"),  # The noise stopped, and the logger still listens.
        (".....RRRRRRRR.......RRR", "alarm"),
        (".....RRRRRRRR_______", "dead"),
        ("LLLLLLLLLLLLLLLL", "quiet"),
        ("RRRRRRRRRRRRRRRR", "quiet"),
        ("RRRRRRRRRRRRRLLL", "alarm"),
    ],
)
def test_a_site_is_stood_down_until_it_rises_again(visited, finding, history, status):
    assert visited(history, {10: finding})["a"].status == status


@pytest.mark.parametrize(
    ("history", "status", "is_still_there"),
    [
        (".....RRRR", "cleared", False),
        (".....RRRR......", "cleared", False),
        (".....RRRRRRRRRR", "alarm", True),
        (".....LLLL++++++", "watch", True),
        (".....RRRRRR....", "cleared", False),
        (".....RRRR.....RRR", "alarm", False),
        ("LLLLLLLLL......", "cleared", False),
        ("LLLLLLLLLLLLLLL", "alarm", True),
        ("RRRRRRRRR......", "cleared", False),
        ("RRRRRRRRRRRRRRR", "watch", True),
    ],
)
def test_a_repair_starts_a_new_baseline_and_says_if_the_noise_is_still_there(visited, history, status, is_still_there):
    site = visited(history, {10: "repaired"})["a"]
    assert (site.status, "still there" in " ".join(site.reasons)) == (status, is_still_there)


def test_a_logger_that_falls_off_at_a_repair_is_not_listening(visited):
    assert visited(".....RRRR______", {10: "repaired"})["a"].logger_state == "not_listening"


@pytest.mark.parametrize("history", [".....RRRRRRRRR", ".....RRRR.....", "..............", "RRRRRRRRR....."])
def test_a_confirmed_leak_stays_listed_until_it_is_repaired(visited, history):
    site = visited(history, {10: "leak"})["a"]
    assert (site.status, site.is_confirmed) == ("alarm", True)
    assert visited(history + "...", {10: "leak", 15: "repaired"})["a"].status == "cleared"


@pytest.mark.parametrize(
    ("findings", "counts"),
    [
        ({10: "leak", 12: "repaired"}, (1, 1)),
        ({10: "nothing_found"}, (0, 1)),
        ({3: "nothing_found"}, (0, 0)),
        ({3: "leak", 4: "repaired"}, (0, 0)),  # It was not the survey that sent the crew.
    ],
)
def test_the_share_of_visited_alarms_that_were_leaks(visited, findings, counts):
    assert visited(".....RRRRRR...", findings).visited_alarms == counts


def test_a_visit_is_a_change_and_as_of_passes_over_later_ones(visited):
    assert visited(".....RRRR", {10: "known_noise"})["a"].change == "cleared"
    assert visited(".....RRRRRRRRR", {12: "known_noise"}, as_of=date(2024, 3, 9))["a"].status == "alarm"


@pytest.mark.parametrize(
    "text",
    [
        "site,date,finding,note\nQuay Street,2024-03-13,known_noise,PRV\n",
        "Crew log\n\nLocation;Visited;Outcome;Notes\n quáy  street ;13/03/2024 14:30;Known noise;PRV\n;;;\nTotal;1\n",
        'logger,date,finding,note\n7,"Mar 13, 2024",KNOWN-NOISE,PRV\n',
    ],
)
def test_findings_as_people_type_them(fleet, table, text):
    sites = table("logger,site\n007,Quay Street\n")
    site = survey(fleet({"007": ".....RRRRRRRRR"}), sites=sites, findings=table(text, "findings.csv"))["Quay Street"]
    assert (site.status, site.visit.date, site.visit.note) == ("quiet", date(2024, 3, 13), "PRV")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a,2024-03-10,maybe", "Row 2.*'maybe'.*known_noise"),
        ("a,2024-03-10,leak?", "Row 2.*not known"),
        ("a,03/04/2024,leak", "Row 2.*day or the month"),
        ("a,March 2024,leak", "lacks a day"),
        ("a,,leak", "Row 2.*date"),
        (",2024-03-10,leak", "Row 2 names no site"),
    ],
)
def test_faults_in_the_findings_name_their_cause(fleet, table, line, cause):
    with pytest.raises(LeakwiseError, match=cause):
        survey(fleet({"a": "."}), findings=table(f"site,date,finding\n{line}\n"))


def test_a_finding_at_an_unknown_site_is_listed(fleet, table):
    found = survey(fleet({"a": "..."}), findings=table("site,date,finding\nPier,2024-03-02,leak\n"))
    assert [(each.what, each.name) for each in found.unmatched] == [("finding", "Pier")]


def test_findings_become_labels_for_training(fleet, table, with_sound):
    rows = with_sound(fleet({"a": ".....RRR...", "b": ".....RRRRRR", "c": "..........."}))
    findings = table("site,date,finding\na,2024-03-09,repaired\nb,2024-03-11,known_noise\n", "findings.csv")
    for _ in range(2):
        survey(rows, "out", findings=findings, clips=0)
    labels = [(each.group, int(each.path.name[6:8]) - 1, each.leak) for each in read_labels("out/labels.csv")]
    assert labels == [("a", night, night < 9) for night in range(6, 12)] + [("b", n, False) for n in range(6, 11)]
