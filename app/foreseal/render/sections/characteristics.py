"""Who the patients are: by outcome, against the model's development list, and by site."""

from collections.abc import Callable, Sequence

from foreseal.render.outline import Block, Cell, Column, Folded, Paragraph, Table
from foreseal.render.reading import Reading
from foreseal.schema.characteristics import Characteristic, ColumnSummary
from foreseal.schema.matching import level_key
from foreseal.wording import rounded

Groups = dict[str, Callable[[Characteristic], ColumnSummary | None]]
"""For each column of a table, its title and where its cells come from."""

_HIDDEN = "\N{EN DASH}"
_SITES_ABREAST = 4


def patients(reading: Reading) -> list[Block]:
    found, least = reading.report.characteristics, reading.report.data.min_group_size
    if not found:
        return []
    groups: Groups = {"All": lambda each: each}
    if found[0].by_outcome:
        groups["Event"] = lambda each: (each.by_outcome or {}).get("event")
        groups["No event seen" if reading.report.sample.censored else "No event"] = lambda each: (
            each.by_outcome or {}
        ).get("no_event")
    how = (
        "Numbers are given as mean (standard deviation), and levels as rows. Nothing is weighted. A dash hides a cell "
        f"that would describe fewer than {least:,} patients, by itself or by subtraction."
    )
    if any(each.development for each in found):
        groups["Development"] = lambda each: each.development
        how += " A standardised difference (SMD) beyond about 0.1 shows that the patients differ from development's."
    blocks: list[Block] = [Paragraph(how, quiet=True), _table(reading, found, groups)]
    if sites := list(found[0].by_site or {}):
        batches = (sites[start : start + _SITES_ABREAST] for start in range(0, len(sites), _SITES_ABREAST))
        tables = [_table(reading, found, {site: _at(site) for site in some}) for some in batches]
        blocks.append(Folded("By site", tables))
    return blocks


def _at(site: str) -> Callable[[Characteristic], ColumnSummary | None]:
    return lambda each: (each.by_site or {}).get(site)


def _table(reading: Reading, found: Sequence[Characteristic], groups: Groups) -> Table:
    rows = []
    for each in found:
        name, parts = reading.column(each.column), [pick(each) for pick in groups.values()]
        difference = each.standardised_difference if "Development" in groups else None
        note = "" if difference is None else f"SMD {rounded([difference])[0]}"
        if each.levels is None:
            rows.append([Cell(name, note), *map(_numbers, parts)])
        for place, level in enumerate(each.levels or []):
            rows.append(
                [Cell(f"{name}: {level.level}", "" if place else note), *(_level(part, level.level) for part in parts)]
            )
        if any(part and part.missing != 0 for part in parts):
            rows.append([Cell(f"{name}: missing"), *(_count(part, part.missing if part else None) for part in parts)])
    sizes = [next((part.rows for each in found if (part := pick(each))), None) for pick in groups.values()]
    rows.insert(0, [Cell("Rows"), *(Cell(_HIDDEN if size is None else f"{size:,}") for size in sizes)])
    return Table([Column("", 28), *(Column(title, 72 // len(groups), numeric=True) for title in groups)], rows)


def _numbers(part: ColumnSummary | None) -> Cell:
    if part is None or part.mean is None:
        return Cell(_HIDDEN if part else "")
    mean, sd, median = rounded([part.mean, part.sd, part.median])
    return Cell(f"{mean} ({sd})", f"median {median}")


def _level(part: ColumnSummary | None, level: str) -> Cell:
    levels = (part.levels or []) if part else []
    return _count(part, next((each.rows for each in levels if level_key(each.level) == level_key(level)), None))


def _count(part: ColumnSummary | None, rows: int | None) -> Cell:
    if part is None or rows is None or not part.rows:
        return Cell(_HIDDEN if part else "")
    return Cell(f"{rows:,} ({rows / part.rows:.0%})")
