"""HTML and PDF views of a report.

`sections` says what a report says, as an `outline`. `html` and `pdf` only lay that outline out.
"""

from foreseal.render.csv_files import results_csv
from foreseal.render.html import render_html
from foreseal.render.pdf import render_pdf
from foreseal.render.plan_page import render_plan
from foreseal.render.pool_page import render_pool

__all__ = ["render_html", "render_pdf", "render_plan", "render_pool", "results_csv"]
