"""The walk-through with curl, run as it is written, and every link between the pages."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from foreseal.stats.metrics import describe_metrics
from tests.support.server import ForkedServer

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_walk_through_ends_in_a_verified_report(tmp_path):
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "curl.md").read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    server = ForkedServer(tmp_path, FORESEAL_ADMIN_TOKEN="")
    (tmp_path / "foreseal-data").symlink_to(server.data_dir)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with server:
        environment = os.environ | {"PATH": path, "FORESEAL_URL": server.url, "NO_PROXY": "127.0.0.1"}
        done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "<svg" in (tmp_path / "foreseal-curl" / "report.html").read_text(encoding="utf-8")
    assert (server.data_dir / "admin.token").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_metric_is_named_with_its_definition():
    listed = re.findall(
        r"^\| `(\w+)` \| (.*) \| .* \|$", (ROOT / "docs" / "metrics.md").read_text(encoding="utf-8"), re.M
    )
    assert dict(listed) == {metric.name: metric.definition for metric in describe_metrics()}
