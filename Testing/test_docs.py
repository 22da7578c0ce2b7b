"""The manual's commands and examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from BreastCADLogic.cli.feature_page import feature_page
from BreastCADLogic.core import limits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
WORKED_STUDY = ROOT / "docs/tutorials/validated-model.md"
"""It needs reference data, and learning/test_worked_study.py runs it."""
RELEASED_EXAMPLES = ROOT / "Testing/stored/examples_0_1.md"


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    subprocess.run([sys.executable, "-m", "BreastCADLogic", "demo", "--out", "demo"], cwd=folder, check=True)
    return folder / "demo"


@pytest.mark.parametrize(
    "page",
    [page for page in [*PAGES, RELEASED_EXAMPLES] if blocks(page) and page != WORKED_STUDY],
    ids=lambda page: page.name,
)
def test_examples_run(page, demo, tmp_path):
    if not shutil.which("bash"):
        pytest.skip("The examples are written for bash")
    shutil.copytree(demo, tmp_path / "demo")
    # A page's Python blocks share their names, and each shell block runs in its place between them.
    script = "import subprocess\n" + "".join(
        code if language == "python" else f"subprocess.run(['bash', '-e', '-c', {code!r}], check=True)\n"
        for language, code in blocks(page)
    )
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path})
    assert done.returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)", page.read_text("utf-8"))
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


def test_the_feature_page_is_the_catalogue():
    stale = (ROOT / "docs/reference/features.md").read_text("utf-8") != feature_page()
    assert not stale, "Run: breastcad features > docs/reference/features.md"


def test_every_limit_is_stated():
    page = (ROOT / "docs/reference/commands.md").read_text("utf-8")
    stated = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    assert [limit for limit in stated if f"| {limit.maximum:,} |" not in page] == []


def test_the_site_builds_without_a_warning(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    assert "analyze_exam" in (tmp_path / "reference/api/index.html").read_text("utf-8")
