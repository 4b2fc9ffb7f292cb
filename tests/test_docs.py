"""Run the examples of the README, the manual and the public docstrings."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sklearn import config_context
from sybil import Sybil
from sybil.parsers.myst import PythonCodeBlockParser, SkipParser

import skonline

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
DOCTEST_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def public_objects():
    """Go by ``__all__``: doctest's own search skips what a module only re-exports."""
    submodules = [found.name for found in pkgutil.iter_modules(skonline.__path__, "skonline.")]
    for module_name in ["skonline", *(name for name in submodules if "._" not in name)]:
        module = importlib.import_module(module_name)
        for name in getattr(module, "__all__", ()):
            if not inspect.ismodule(value := getattr(module, name)) and callable(value):
                yield pytest.param(value, id=f"{module_name}.{name}")


def own_docstrings(value):
    """The docstrings of a function, or of a class and the members that skonline wrote."""
    yield value.__doc__
    for owner in getattr(value, "__mro__", ()):
        if owner.__module__.startswith("skonline"):
            names = (name for name in vars(owner) if not name.startswith("_"))
            members = (getattr(owner, name) for name in names)
            yield from (m.__doc__ for m in members if callable(m) or isinstance(m, property))


@pytest.fixture(autouse=True)
def _sandbox(tmp_path, monkeypatch):
    """Keep the files, figures and settings of an example to itself."""
    monkeypatch.chdir(tmp_path)
    with config_context():
        yield
    plt.close("all")


# A page is one test, as its blocks build on each other and must stay in one worker.
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page_examples(page, capsys):
    """The examples run, and a comment after a call of print is what it prints."""
    sybil = Sybil([PythonCodeBlockParser(doctest_optionflags=DOCTEST_FLAGS), SkipParser()])
    for example in sybil.parse(page).examples():
        example.evaluate()
    text = page.read_text(encoding="utf-8")
    printed = capsys.readouterr().out.splitlines()
    for promised in re.findall(r"^ *print\(.*\)  # (.*)$", text, re.MULTILINE):
        assert promised in printed


@pytest.mark.parametrize("value", list(public_objects()))
def test_docstring_examples(value):
    assert ">>>" in (value.__doc__ or ""), "every public name has a runnable example"
    runner = doctest.DocTestRunner(optionflags=DOCTEST_FLAGS, verbose=False)
    report = []
    for docstring in filter(None, own_docstrings(value)):
        test = doctest.DocTestParser().get_doctest(docstring, {}, value.__name__, None, 0)
        runner.run(test, out=report.append)
    assert not runner.failures, "".join(report)


def test_api_reference_lists_every_public_name():
    listed = set(re.findall(r"^   (\w+)$", (ROOT / "docs/api.rst").read_text(), re.MULTILINE))
    assert listed == {case.values[0].__name__ for case in public_objects()}


# Sphinx checks the links of all other pages.
def test_readme_links_lead_somewhere():
    targets = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []
