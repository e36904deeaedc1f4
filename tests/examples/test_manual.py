"""The manual runs as written and prints what it says that it will, and the site holds all of it."""

import io
import json
import os
import re
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

import leakwise

REPOSITORY = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def run_shell(commands):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(["bash", "-ec", commands], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_python(program, variables):
    with redirect_stdout(io.StringIO()) as printed:
        exec(program, variables)
    return printed.getvalue()


def assert_printed(shown, printed):
    """The lines shown must be among those printed, in order. "..." stands for any text."""
    remaining = iter(printed.splitlines())
    for line in shown.splitlines():
        pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
        if line != "...":
            assert any(re.fullmatch(pattern, actual.strip()) for actual in remaining), f"{line}\nis not in\n{printed}"


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a tutorial's sh and python blocks. A text block shows the output of the block before it."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        variables, printed = {}, ""
        for language, text in BLOCK.findall((REPOSITORY / "docs" / "tutorials" / name).read_text(encoding="utf-8")):
            if language == "text":
                assert_printed(text, printed)
            else:
                printed = {"sh": run_shell, "python": lambda program: run_python(program, variables)}[language](text)
        return variables

    return run


def test_from_logger_files_to_a_dig(follow):
    follow("water.md")
    assert all(Path(name).stat().st_size > 10_000 for name in ("survey/report.html", "why.png", "where.png"))


def test_a_plant_monitor(follow):
    assert follow("plant.md")["stream"].result().verdict == "no_leak"


def test_the_kernels_and_your_own_model(follow):
    follow("model.md")
    figures = json.loads(Path("report/report.json").read_text(encoding="utf-8"))
    assert figures["model"]["auc"]["value"] > 0.9


def test_the_readme_ends_in_a_clear_leak_and_a_clear_no_leak(monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    blocks = BLOCK.findall((REPOSITORY / "README.md").read_text(encoding="utf-8"))
    (_, commands), (_, shown), (_, program) = blocks[:3]
    score = commands.rpartition(".venv/bin/")[2]
    assert [line.split()[0] for line in shown.splitlines()] == ["leak", "no_leak"]
    assert_printed(shown, run_shell(score))
    assert run_python(program, {}).split()[0] == "leak"


def test_the_api_reference_has_every_public_name():
    pages = [page.read_text(encoding="utf-8") for page in (REPOSITORY / "docs" / "api").glob("*.md")]
    listed = {name.rpartition(".")[2] for page in pages for name in re.findall(r"^::: (\S+)", page, re.MULTILINE)}
    assert {*leakwise.__all__, *leakwise.dsp.__all__} - listed == {"dsp"}


def test_the_site_lists_every_page():
    pages = {path.relative_to(REPOSITORY).as_posix() for path in REPOSITORY.glob("docs/**/*.md")}
    cards = {f"models/{path.name}" for path in REPOSITORY.glob("models/*.md")}
    listed = re.findall(r"\S+\.md$", (REPOSITORY / "mkdocs.yml").read_text(encoding="utf-8"), re.MULTILINE)
    assert (pages | cards) - set(listed) == set()
