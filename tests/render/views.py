"""Reads views back, as a person would."""

import shutil
import subprocess
from datetime import UTC, datetime
from html.parser import HTMLParser

import pytest

from foreseal.render import render_html, render_pdf
from foreseal.schema.evaluations import NoteView


class Page(HTMLParser):
    def __init__(self, report, notes=()):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(render_html(report, notes))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip() and self.lasttag != "style":
            self.texts.append((self.lasttag, " ".join(data.split())))

    def within(self, tag):
        return [text for parent, text in self.texts if parent == tag]

    @property
    def text(self):
        return " ".join(text for _, text in self.texts)

    @property
    def plots(self):
        return [attributes["aria-label"] for _, attributes in self.elements if attributes.get("role") == "img"]


def pdf_pages(report, notes=()):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    read = subprocess.run(
        ["pdftotext", "-raw", "-", "-"], input=render_pdf(report, notes), capture_output=True, check=True
    )
    return [" ".join(page.split()) for page in read.stdout.decode().split("\f")[:-1]]


def note(kind, text="The extract had the wrong date filter"):
    return NoteView(kind=kind, text=text, author="principal_1", added_at=datetime(2030, 1, 2, tzinfo=UTC))
