"""The templates of the page and its plots, which escape all that they are given."""

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

_TEMPLATES = Environment(
    loader=PackageLoader("foreseal.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters["kind"] = lambda block: type(block).__name__


def template(name: str) -> Template:
    return _TEMPLATES.get_template(name)
