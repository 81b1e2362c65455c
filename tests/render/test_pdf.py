import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from foreseal.render import render_pdf
from foreseal.schema.errors import MissingExtra
from tests.render.studies import MARKUP, STUDIES
from tests.render.views import Page, note, pdf_pages


def squeezed(text):
    """Lines break elsewhere on paper, at times inside a long word."""
    return "".join(text.split())


@pytest.mark.parametrize("study", [name for name in STUDIES if name != "markup"])
def test_the_pdf_has_the_headings_and_numbers_of_the_page(report_of, study):
    page, paper = Page(report_of(study)), squeezed("".join(pdf_pages(report_of(study))))
    expected = page.within("h2") + page.within("h3") + [cell for cell in page.within("td") if cell[0].isdigit()]
    assert [text for text in expected if squeezed(text) not in paper] == []


@pytest.mark.parametrize(
    ("study", "notes", "standing"),
    [("leak", [], "Not approved: not independent"), ("score", [note("retraction")], "Not approved: retracted")],
)
def test_every_page_of_a_void_report_says_so(report_of, study, notes, standing):
    pages = pdf_pages(report_of(study), notes)
    assert len(pages) > 3 and all(standing in page and "\N{CHECK MARK}" not in page for page in pages)


def test_users_text_stays_text_however_long(report_of):
    paper = squeezed("".join(pdf_pages(report_of("markup"), [note("retraction", "word " * 1990 + "last")])))
    assert paper.count(squeezed(MARKUP.removesuffix("東京"))) > 60  # those two need a font of the system's
    assert "Theend" in paper and paper.count("word") >= 2 * 1990


def test_threads_get_the_bytes_that_one_alone_would(report_of):
    reports = [report_of("trial"), report_of("continuous")]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda report: render_pdf(report, []), reports * 2))
    assert together == [render_pdf(report, []) for report in reports] * 2


def test_without_typst_the_error_names_the_extra(report_of, monkeypatch):
    monkeypatch.setitem(sys.modules, "typst", None)
    with pytest.raises(MissingExtra, match="`pdf`"):
        render_pdf(report_of("trial"), [])


def test_importing_the_views_loads_neither_typst_nor_the_numeric_stack():
    listing = [sys.executable, "-c", "import sys, foreseal.render; print(*sys.modules)"]
    assert not {"typst", "numpy", "polars"} & set(subprocess.check_output(listing, text=True).split())
