"""The ROC curve. It is drawn from the histogram of predictions, so it shows no finer group than that does."""

from itertools import accumulate

from foreseal.render.outline import Plot
from foreseal.render.plots import canvas
from foreseal.render.plots.canvas import Scale
from foreseal.render.plots.line_styles import DIAMOND, DOTTED, MAIN, WHISKER
from foreseal.render.reading import Reading
from foreseal.schema.curves import Band, Histogram
from foreseal.wording import percent


def roc_plot(reading: Reading, histogram: Histogram) -> Plot:
    found, needless = (list(accumulate(reversed(series.shares), initial=0.0)) for series in histogram.series)
    marks = [canvas.line([0, 1], [0, 1], DOTTED), canvas.line(needless, found, MAIN)]
    key = {"Model": MAIN.swatch, "Chance": DOTTED.swatch}
    sensitivity, specificity = reading.result("sensitivity"), reading.result("specificity")
    if sensitivity and specificity and sensitivity.estimate is not None and specificity.estimate is not None:
        interval = Band(estimate=[sensitivity.estimate], lower=[sensitivity.lower], upper=[sensitivity.upper])
        marks += canvas.whiskers([1 - specificity.estimate], interval)
        key["The plan's rule"] = WHISKER
    sensitivity, specificity = reading.result("sensitivity_comparator"), reading.result("specificity_comparator")
    if sensitivity and specificity and sensitivity.estimate is not None and specificity.estimate is not None:
        marks.append(canvas.diamonds([1 - specificity.estimate], sensitivity.estimate))
        key["Comparator"] = DIAMOND
    x, y = (Scale(-0.01, 1.01, title, written=percent) for title in ("1 \N{MINUS SIGN} specificity", "Sensitivity"))
    return Plot(
        "ROC curve",
        "The nearer to the top left corner, the better. The line joins groups of patients, so it cuts corners.",
        canvas.chart(x, y, marks),
        key,
    )
