"""The demo, the tutorial and the examples, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]


def run(*command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def test_demo_twice_and_apart_from_any_real_deployment(offline, monkeypatch, tmp_path):
    monkeypatch.setenv("FORESEAL_DATABASE_URL", f"sqlite:///{tmp_path}/real.db")
    for _ in range(2):
        done = offline("demo")
        assert done.code == 0, done.err
        assert "Verdict: met" in done.out and "Refused (plan_locked)" in done.out
    assert offline(*re.search("yourself: foreseal (.*)", done.out)[1].split()).code == 0
    assert "<svg" in Path("foreseal-demo/report.html").read_text(encoding="utf-8")
    assert not Path("real.db").exists()


def test_demo_overwrites_nobodys_files(offline):
    Path("cohort.csv").write_text("mine")
    assert (offline("demo", "--out", ".").code, Path("cohort.csv").read_text()) == (1, "mine")


def test_tutorial_on_the_current_care_example(foreseal, monkeypatch):
    shutil.copytree(ROOT / "examples" / "current_care", Path(), dirs_exist_ok=True)
    Path("foreseal-data").mkdir()
    Path("foreseal-data/admin.token").write_text(os.environ["FORESEAL_TOKEN"])
    with monkeypatch.context() as fresh:
        fresh.delenv("FORESEAL_TOKEN")
        fresh.delenv("FORESEAL_KEY")
        output = run("sh", "-ec", "\n".join(code_blocks("tutorial.md", "sh")))
    assert "Modelled utility: supported" in output and Path("report.html").exists()
    assert run(sys.executable, "-c", code_blocks("client.md", "python")[0]).startswith("met 0.0")


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("drug_concentration", ["bias: "]),
        ("therapeutic_window", ["unbiased: "]),
        ("gallbladder", ["patients_found: ", "Approved: True"]),
        (
            "four_quarters",
            ["Verdict: not_met", "Verdict: continue", "4,000 of", "not_passed", "3. Verdict: met. Approved: T"],
        ),
        ("leak", ["Refused: ", "still sealed", "Left out 150 rows"]),
    ],
)
def test_python_example(foreseal, example, expected):
    output = run(sys.executable, ROOT / "examples" / example / "study.py")
    assert [text for text in [*expected, "Verdict: met"] if text not in output] == []
