"""Every example in a docstring runs, and every public name has one."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import leakwise as lw

PACKAGE = Path(lw.__file__).parent
MODULES_WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


def sections(docstring):
    """The text under each NumPy-style heading."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}$", inspect.cleandoc(docstring or ""), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def missing_parts(value):
    found = sections(value.__doc__)
    missing = [] if ">>> " in found.get("Examples", "") else ["Examples"]
    if inspect.isclass(value):
        return missing
    if not found.keys() & {"Returns", "Yields"}:
        missing.append("Returns")
    described = set(re.findall(r"\w+", found.get("Parameters", "")))
    return missing + [f"parameter {name}" for name in inspect.signature(value).parameters if name not in described]


@pytest.mark.parametrize("module", MODULES_WITH_EXAMPLES)
def test_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(
        import_module(module), optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    assert attempted
    assert not failed


def test_every_public_function_and_class_is_documented():
    public = {name: getattr(lw, name) for name in lw.__all__}
    checked = {name: value for name, value in public.items() if inspect.isfunction(value) or inspect.isclass(value)}
    assert {name: missing for name, value in checked.items() if (missing := missing_parts(value))} == {}
