"""The docs' commands run, and the reference lists exactly the program's options."""

import re
import runpy

import pytest
import typer
from command import ROOT

from dbscan_cli.cli.app import COMMANDS, make_app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def runnable(page):
    for kind, block in re.findall(r"```(sh|crontab)\n(.*?)```", page.read_text(), re.DOTALL):
        yield block if kind == "sh" else block.split(maxsplit=5)[5].replace("\\%", "%")


@pytest.mark.parametrize("page", [page for page in PAGES if any(runnable(page))], ids=lambda page: page.name)
@pytest.mark.posix
def test_commands_run_as_written(shell, page):
    for script in runnable(page):
        result = shell.bash(script)
        assert "Warning" not in result.err, script
    assert shell.files()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_python_examples_run_as_written(shell, page):
    shell.write("example.py", "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)))
    assert shell.bash("python example.py").err == ""


def test_the_reference_is_what_the_options_declare():
    generator = runpy.run_path(str(ROOT / "tools" / "make_reference.py"))
    page = (ROOT / "docs" / "reference.md").read_text()
    assert generator["updated"](page) == page, "Run tools/make_reference.py"
    for command in typer.main.get_command(make_app(COMMANDS)).commands.values():
        options = {option for each in command.params for option in each.opts if option.startswith("--")}
        assert all(option in page for option in options - {"--version"})


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                assert anchor in [
                    title.lower().replace(" ", "-")
                    for title in re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                ]


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3.*pytest.*$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text()
