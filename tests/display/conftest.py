import shutil

import pytest
from browser import Tab
from playwright.sync_api import sync_playwright

FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",  # whatever a test fails to intercept goes nowhere
    "--enable-unsafe-swiftshader",  # WebGL with no graphics card
]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def visit(browser, shell):
    """Opens the page that a command line writes. It must end with no error and no request left unclaimed."""
    tabs = []

    def visit(line, stdin=b"", width=1280, **options):
        shell(f"{line} -q -o /dev/null --plot page.html", stdin)
        tabs.append(Tab(browser, shell / "page.html", width, **options))
        return tabs[-1]

    yield visit
    for tab in tabs:
        tab.page.context.close()
        assert (tab.errors, tab.requests) == ([], [])
