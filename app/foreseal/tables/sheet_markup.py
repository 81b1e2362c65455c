"""What a worksheet's XML says beside its values: which rows are hidden, and which cells are formulas."""

import io
import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from xml.etree import ElementTree

_TRUE = ("1", "true")
_WORTH_PARSING = re.compile(rb"""[<:]f[\s/>]|hidden=["'](?:1|true)""")


@dataclass(frozen=True)
class SheetMarkup:
    """Rows count from 1, as a spreadsheet shows them, and columns from 0."""

    recalculate: bool
    """Whether the workbook says that its formulas' saved results are not to be relied on."""
    hidden_rows: list[int] = field(default_factory=list)
    formulas: dict[int, dict[int, str | None]] = field(default_factory=dict)
    """By column and row, the saved result of each formula, or None if it has none."""

    def uncalculated(self, column: int, first_row: int) -> int | None:
        """The first row whose formula has no true result. Libraries that write formulas save none, or a 0."""
        results = {row: result for row, result in self.formulas.get(column, {}).items() if row >= first_row}
        # LibreOffice keeps those zeros, and drops the request to recalculate.
        placeholders = self.recalculate or (len(results) > 1 and set(results.values()) == {"0"})
        return next((row for row, result in results.items() if placeholders or result is None), None)


def read_markup(content: bytes, sheet: str) -> SheetMarkup:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        xml = archive.read(_path_of(sheet, workbook, archive))
    settings = workbook.find("{*}calcPr")
    flags = {} if settings is None else settings.attrib
    stale = flags.get("calcMode") == "manual" and flags.get("calcOnSave", "1") not in _TRUE
    markup = SheetMarkup(recalculate=stale or flags.get("fullCalcOnLoad") in _TRUE)
    if _WORTH_PARSING.search(xml):
        number = 0
        for _, element in ElementTree.iterparse(io.BytesIO(xml)):
            if element.tag.rpartition("}")[2] == "row":
                number = int(element.get("r", number + 1))
                _note_row(markup, element, number)
                element.clear()
    return markup


def _path_of(sheet: str, workbook: ElementTree.Element, archive: zipfile.ZipFile) -> str:
    entry = {entry.get("name"): entry for entry in workbook.iterfind("{*}sheets/{*}sheet")}[sheet]
    ids = {name.rpartition("}")[2]: value for name, value in entry.attrib.items()}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.attrib["Target"] for link in links}[ids["id"]]
    path = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")
    return {name.lower(): name for name in archive.namelist()}[path.lower()]


def _note_row(markup: SheetMarkup, row: ElementTree.Element, number: int) -> None:
    if row.get("hidden") in _TRUE:
        markup.hidden_rows.append(number)
    if row.find("{*}c/{*}f") is None:
        return
    column = -1
    for cell in row.iterfind("{*}c"):
        column = _column_of(cell.attrib["r"]) if "r" in cell.attrib else column + 1
        if (formula := cell.find("{*}f")) is not None:
            result = cell.findtext("{*}v")
            # Empty text is a true result. LibreOffice writes each TRUE and FALSE as a formula.
            if cell.get("t") != "b" or formula.text not in ("TRUE()", "FALSE()"):
                markup.formulas.setdefault(column, {})[number] = result if cell.get("t") == "str" else result or None


def _column_of(reference: str) -> int:
    """From 0, for a reference such as AB12."""
    number = 0
    for letter in reference.rstrip("0123456789").upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1
