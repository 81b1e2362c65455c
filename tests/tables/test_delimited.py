import pytest

from foreseal.schema.errors import BadData, TooLarge
from foreseal.settings import Limits
from foreseal.tables.header import read_header
from tests.tables.files import cohort_of

CLEAN = "patient_id,site,risk,outcome\n007,Zürich,0.8,1\n7,Zürich,0.3,1\n008,Málaga,0.3,0\n009,Málaga,0.1,0\n"
LINES = CLEAN.splitlines()
SAVED = {
    "clean": CLEAN,
    "no last line end": CLEAN.strip(),
    "excel utf-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "cp1252": CLEAN.encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "european": CLEAN.replace(",", ";").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": 'Extract; risk and outcome,,,\n"by site, 2024"\n\n' + CLEAN,
    "title wider than the header": "a,b,c,d,e,f,g\n" + CLEAN,
    "blank rows": CLEAN.replace("\n008", "\n\n , ,\n008") + ",,,\n,,,,,,\n",
    "header spelling": CLEAN.replace(LINES[0], "Patient ID,SITE, Risk ,Outcome"),
    "wrapped header": CLEAN.replace("patient_id", '"Patient\nID"'),
    "row names": "".join(f'"{number or ""}",{line}\n' for number, line in enumerate(LINES)),
    "looks compressed": "".join(f"x^2,{line}\n" for line in LINES),
    "unnamed columns": CLEAN.replace("\n", ",,\n"),
    "rows end in a separator": LINES[0] + "\n" + "".join(f"{line},\n" for line in LINES[1:]),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in LINES),
    "space before quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in LINES),
    "padding": CLEAN.replace(",", " ,\u00a0"),
    "notes": CLEAN.replace("outcome", "outcome,note,note").replace("8,1", '8,1,"two\nlines, ""quoted"""'),
    "inch mark": CLEAN.replace("outcome", "outcome,height").replace("8,1", "8,1,5'10\""),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_table(name):
    cohort = cohort_of(SAVED[name])
    assert cohort.table.text("patient_id").to_list() == ["007", "7", "008", "009"]
    assert cohort.table.levels("site").to_list() == ["Zürich", "Zürich", "Málaga", "Málaga"]
    assert cohort.table.numbers("risk").to_list() == [0.8, 0.3, 0.3, 0.1]
    assert cohort.outcomes.values.rows["event"].to_list() == [True, True, False, False]
    assert cohort.patients == 4


@pytest.mark.parametrize(
    ("content", "naming"),
    [
        ("", "empty"),
        ("\n\n", "no column 'patient_id'"),
        (LINES[0], "no rows"),
        (LINES[0] + "\n,,,\n", "no rows"),
        (CLEAN + "\n10,Bern,0.9,0,extra\n", "row 7 has 5 cells"),
        (CLEAN + "10,Bern, BE,0.9,\n", "row 6 has 5 cells"),
        (CLEAN + '10,"Bern,0.9,0\n11,Bern,0.9,0\n', "row 6 .*double quote"),
        (CLEAN.replace("\n7,Zürich", '\n7,"').replace("009,Málaga", '009,"'), "row 3 .*takes the rows below"),
        (CLEAN.replace("outcome", "outcome,RISK"), "2 columns are named 'risk'"),
        (CLEAN.replace("risk", "risks"), "no column 'risk'; the nearest is 'risks'"),
        ("Title\n" + CLEAN + "\nNA,Bern,0.9,0\n", "column 'patient_id', row 8.*missing"),
        (CLEAN.replace("outcome", "outcome,note") + ",,,,total\n", "row 6.*missing"),
        (CLEAN.replace("009", "1.23457E+11"), "row 5.*spreadsheet"),
        (CLEAN + "Total,,0.4,\n", "row 6.*summary row"),
        (b"\x81\x8d\x90\0\0\0", "format.encoding"),
    ],
)
def test_a_broken_file_is_refused_by_name(content, naming):
    with pytest.raises(BadData, match=f"'cohort.csv'.*{naming}"):
        cohort_of(content)


def test_a_short_row_lacks_its_last_cells():
    cohort = cohort_of(CLEAN.replace("007,Zürich,0.8,1", "007,Zürich"))
    assert cohort.table.numbers("risk")[0] is None
    assert cohort.outcomes.index.missing.to_list() == [True, False, False, False]


@pytest.mark.parametrize(("encoding", "site"), [("cp1251", "Москва"), ("shift_jis", "東京"), ("utf-16-le", "Łódź")])
def test_another_encoding_can_be_declared(encoding, site):
    content = f"{LINES[0]}\n1,{site},0.5,1\n".encode(encoding)
    assert cohort_of(content, format={"encoding": encoding}).table.text("site").to_list() == [site]


@pytest.mark.parametrize("site", ["°±²³ §¶ ½¾ ÿþ", "Ærø", "l\u2019Hôpital \u2013 €", "µ"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_unusual_text_is_decoded_as_written(site, encoding):
    content = (LINES[0] + "".join(f"\n{row},{site},0.5,1" for row in range(20))).encode(encoding)
    assert cohort_of(content).table.text("site").unique().to_list() == [site]


@pytest.mark.parametrize("site", ["≥65", "Ñ", "\u22121"])
def test_valid_utf8_is_never_taken_for_cp1252(site):
    assert cohort_of(f"{LINES[0]}\n1,{site},0.5,1").table.text("site").to_list() == [site]


@pytest.mark.parametrize("encoding", ["ascii", "no such", "zlib"])
def test_a_wrong_encoding_is_refused(encoding):
    with pytest.raises(BadData, match="encoding"):
        cohort_of(CLEAN, format={"encoding": encoding})


@pytest.mark.parametrize("limit", [{"rows": 3}, {"columns": 3}, {"file_bytes": 50}])
def test_limits(limit):
    with pytest.raises(TooLarge, match="limit"):
        cohort_of(CLEAN, limits=Limits(**limit))
    assert cohort_of(CLEAN + "\n\n", limits=Limits(rows=4, columns=4)).patients == 4


def test_short_rows_under_a_wide_header_cannot_fill_the_memory():
    with pytest.raises(TooLarge, match="shorter"):
        cohort_of(LINES[0] + "," * 1900 + "\n1" * 1_000_000)


@pytest.mark.parametrize("name", ["clean", "european", "row names", "sep line", "unicode text"])
def test_a_header_is_found_without_declared_columns(name):
    content = SAVED[name]
    assert read_header(content if isinstance(content, bytes) else content.encode()) == LINES[0].split(",")


def test_a_space_before_a_quote_far_down_a_file():
    rows = "".join(f"P{number},Bern,0.5,0\n" for number in range(80_000))
    table = cohort_of(f'{LINES[0]}\n{rows}last, "Bern",0.5,1\n').table
    assert table.levels("site").unique().to_list() == ["Bern"]
