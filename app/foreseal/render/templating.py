"""The templates of the page and its plots, which escape all that they are given."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from foreseal.render.csv_files import table_csv

_TEMPLATES = Environment(
    loader=PackageLoader("foreseal.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters["kind"] = lambda block: type(block).__name__
_TEMPLATES.filters["csv"] = table_csv
_TEMPLATES.filters["base64"] = lambda text: b64encode(text.strip().encode()).decode()


def template(name: str) -> Template:
    return _TEMPLATES.get_template(name)
