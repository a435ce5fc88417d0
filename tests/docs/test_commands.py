"""The pages' commands exist, and on the example study they print what the pages show."""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from numpy.testing import assert_allclose
from typer.main import get_command
from typer.testing import CliRunner

from gpuforest.cli import app

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
COMMANDS = get_command(app).commands


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch, unrendered):
    monkeypatch.chdir(tmp_path)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)\n```$", page.read_text("utf-8"), re.M | re.S)


def flags_of(command):
    options = [each for each in COMMANDS[command].params if each.param_type_name == "option"]
    return {flag for each in options if not each.hidden for flag in each.opts + each.secondary_opts}


def run(line):
    """What a command prints. Reports have tests of their own, and take most of the time."""
    words = shlex.split(line)[1:]
    result = CliRunner().invoke(app, [*words, *flags_of(words[0]) & {"--no-report"}])
    assert result.exit_code == 0, result.output
    return result.output


def assert_printed(excerpt, printed):
    assert [line for line in excerpt.splitlines() if line not in printed] == [], printed


def follow(name, printed):
    """Run a page's scripts and `sh` commands, and return the names that its scripts leave.

    Each `text` block must be part of what was `printed` last. The page's output is added to that.
    """
    names = {}
    for language, block in blocks(DOCS / f"{name}.md"):
        if language == "python":
            exec(block, names)
        elif language == "sh":
            printed.append(run(block))
        elif language == "text":
            assert_printed(block, printed[-1])
    plt.close("all")
    return names


def test_the_example_study():
    """One test, since later pages use the files and the first model that earlier ones make."""
    printed = []
    follow("example-study", printed)
    genes = [f"gene{number}" for number in range(1, 6)]
    assert sorted(follow("classification", printed)["ranking"].index[:5]) == genes
    follow("counts", printed[:1])
    assert list(follow("importance", printed[:1])["real"].index) == genes
    assert follow("validation", printed)["check"].confounding < 0.05
    assert follow("new-samples", printed)["tested"].auc == pytest.approx(0.994, abs=1e-3)
    assert follow("intervals", printed)["ends"].shape == (111, 2)
    assert follow("survival", printed)["chances"].shape == (3, 2)
    selector = follow("selection", printed)["selector"]
    assert selector.error_ < selector.baseline_error_ == pytest.approx(0.37)
    names = follow("shap", printed)
    assert_allclose(names["shares"], names["forest"].predict_proba(names["X"]), atol=1e-14)


def test_the_readme_shows_what_the_demo_prints():
    (excerpt,) = (block for language, block in blocks(ROOT / "README.md") if language == "text")
    assert_printed(excerpt, run("gpuforest demo"))


def test_the_commands_on_every_page_have_the_flags_that_they_are_given():
    text = "\n".join(block for page in DOCS.glob("*.md") for _, block in blocks(page))
    lines = re.findall(r"^gpuforest (\w+)([^#\n]*)", text, re.M)
    assert len(lines) > 30
    for command, rest in lines:
        assert set(re.findall(r" (--[\w-]+)", rest)) <= flags_of(command), (command, rest)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_in_the_manual(command):
    text = "\n".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    assert f"gpuforest {command}" in (DOCS / "commands.md").read_text("utf-8")
    assert flags_of(command) - {"--report"} <= set(re.findall(r"--[\w-]+", text))
