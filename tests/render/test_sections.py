from xml.etree import ElementTree

import pytest

from foreseal.render.plots.histograms import distribution_plot
from foreseal.render.reading import Reading
from foreseal.render.sections import outline_of
from foreseal.schema.curves import Curves, Histogram, Shares
from foreseal.schema.report import OtherPlan
from tests.render.studies import STUDIES
from tests.render.views import Page, note

DECISION = ["Decision curve", "Paired difference"]
RISKS = ["Calibration curve", "Risk distributions by outcome", "ROC curve"]


def blocks(report, title):
    return next(section.blocks for section in outline_of(report, []).sections if section.title == title)


def changed(record, **fields):
    return record.model_copy(update=fields)


def test_sections_come_in_the_order_that_a_board_reads_them(report_of):
    assert Page(report_of("current_care")).within("h2") == [
        *("Claims", "Criteria", "Integrity checks", "Patient flow", "Patients", "Decision analysis"),
        *("Calibration and discrimination", "Sites", "Subgroups", "Sensitivity analyses", "Plan", "Amendments"),
        *("Timeline", "Notes", "TRIPOD+AI items", "How to verify", "Appendix: estimates and methods"),
    ]


@pytest.mark.parametrize(
    ("study", "plots"),
    [
        ("current_care", DECISION + RISKS),
        ("time_to_event", DECISION + RISKS),
        ("score", [*DECISION, "Calibration curve", "Score distributions by outcome", "ROC curve"]),
        ("fixed_rule", DECISION),
        ("per_patient", RISKS),
        ("continuous", ["Observed against predicted (mg/L)", "Errors (mg/L)", "Errors on a log scale"]),
        ("trial", []),
    ],
)
def test_each_kind_of_study_gets_its_own_plots(report_of, study, plots):
    assert Page(report_of(study)).plots == plots


@pytest.mark.parametrize("study", STUDIES)
def test_nothing_that_bounds_the_verdict_is_left_out(report_of, study):
    report = report_of(study)
    said = [text for _, claim in report.claims for text in (claim.statement, *claim.limits)]
    said += [check.detail for check in report.integrity] + [one.rationale for one in report.criteria] + report.remarks
    said += [result.reason for result in report.results if result.reason and not result.subgroup]
    page = Page(report).text
    assert [text for text in said if " ".join(text.split()) not in page] == []


def test_sites_are_shown_with_their_pooling_and_their_failures(report_of):
    report = report_of("six_sites")
    banner, _, forest, *_ = blocks(report, "Sites")
    assert "of 6 sites: Hospital 1" in banner.lines[0]
    sites, together = ([row.label.text for row in group.rows] for group in forest.groups)
    assert sites == [f"Hospital {number}" for number in range(1, 7)]
    assert together == ["All patients", "Pooled", "Prediction interval"]


@pytest.mark.parametrize(
    ("study", "title"), [("time_to_event", "censoring is independent"), ("current_care", "Complete")]
)
def test_the_textbook_estimate_stands_beside_the_reported_one(report_of, study, title):
    shown = blocks(report_of(study), "Sensitivity analyses")
    table = shown[next(at for at, block in enumerate(shown) if title in getattr(block, "text", "")) + 2]
    assert [column.title for column in table.columns] == ["Measure", "Reported", "Textbook"]
    assert "AUROC" in [row[0].text for row in table.rows]


def test_a_report_without_curves_still_gives_its_numbers(report_of):
    page = Page(changed(report_of("current_care"), curves=Curves()))
    assert page.plots == [] and "Net benefit over the comparator" in page.within("td")


def test_a_limit_of_every_claim_is_given_once(report_of):
    report = report_of("current_care")
    assert Page(report).text.count(report.claims.clinical_validity.limits[-1]) == 1


def test_a_met_report_is_dressed_as_a_pass(report_of):
    page = Page(report_of("score"))
    assert page.within("title") == ["Approved: Relapse risk"] and "\N{CHECK MARK}" in page.text


@pytest.mark.parametrize(
    ("study", "notes", "standing"), [("leak", [], "Not independent"), ("score", [note("retraction")], "Retracted")]
)
def test_nothing_in_a_void_report_looks_like_a_pass(report_of, study, notes, standing):
    assert report_of(study).criteria_verdict == "met"
    page = Page(report_of(study), notes)
    assert page.within("title") == [f"Not approved: {standing.lower()}: Relapse risk"]
    assert f"Met, but {standing.lower()}" in page.text
    assert "\N{CHECK MARK}" not in page.text and "Approved" not in page.text
    assert not any("good" in attributes.get("class", "") for _, attributes in page.elements)


def test_a_departure_is_announced_beside_the_verdict(report_of):
    outline = outline_of(report_of("score"), [note("departure")])
    assert outline.standing.label == "Approved" and "1 departure" in outline.opening[0].lines[-1]


def test_met_criteria_under_an_inconclusive_verdict_are_explained(report_of):
    banner = outline_of(changed(report_of("score"), verdict="inconclusive"), []).opening[0]
    assert (banner.status.label, banner.status.tone) == ("Not approved: inconclusive", "unsure")
    assert "could not be checked" in banner.lines[0]


def test_a_near_miss_is_printed_as_a_miss_everywhere(report_of):
    report, miss = report_of("score"), {"estimate": 0.599996, "lower": 0.5, "upper": 0.7}
    results = [changed(result, **miss) if result.metric == "auroc" else result for result in report.results]
    page = Page(changed(report, results=results, criteria=[changed(report.criteria[0], status="not_met", **miss)]))
    assert "0.599996" in page.within("dd") and page.within("td").count("0.599996 (0.500000 to 0.700000)") == 2


def test_a_criterions_picture_agrees_with_its_status(report_of):
    drawn = {}
    for finding in blocks(report_of("current_care"), "Criteria")[1:]:
        (start, end), (low, high) = finding.blocks[0].strip.zone, finding.blocks[0].strip.span
        drawn[finding.status.label] = (start <= low and high <= end, high < start or low > end)
    assert drawn == {"Met": (True, False), "Not met": (False, True), "Inconclusive": (False, False)}


def test_patient_flow_accounts_for_everyone(report_of):
    flow, *_ = blocks(report_of("current_care"), "Patient flow")
    assert (flow.start, flow.end) == ("In the cohort: 1,500 patients", "Analysed: 1,410 patients")
    assert flow.removed == ["90 rows excluded: the outcome is missing"]
    flow, *_ = blocks(report_of("time_to_event"), "Patient flow")
    assert len(flow.details) == 4 and sum(int(line.split()[0]) for line in flow.details) == 800


def test_many_levels_get_one_folded_plot_in_natural_order(report_of):
    *_, forest = blocks(report_of("many_levels"), "Subgroups")[1].blocks
    assert [row.label.text for row in forest.groups[1].rows] == [f"Ward {number}" for number in range(60)]
    assert {row.label.note.split()[-1] for row in forest.groups[1].rows} == {"20"}


def test_a_joined_bin_is_drawn_as_its_parts_would_be(report_of):
    def top(edges, shares):
        histogram = Histogram(edges=edges, series=[Shares(label="Event", shares=shares)])
        svg = distribution_plot(Reading(report_of("current_care"), []), histogram).svg
        outline = next(line for line in svg.splitlines() if "fill-opacity" in line).split('"')[1]
        return {point.split()[1] for point in outline.split("L")}

    assert top([0, 0.25, 1], [0.25, 0.75]) == top([0, 0.25, 0.5, 0.75, 1], [0.25] * 4)


def test_the_decision_curve_reaches_a_threshold_below_one_percent(report_of):
    svg = blocks(report_of("rare_outcome"), "Decision analysis")[1].plots[0].svg
    _band, _none, treat_all, model, threshold, *_ = ElementTree.fromstring(svg).find("{*}svg")
    assert len({path.get("d").split()[0] for path in (treat_all, model, threshold)}) == 1


def test_a_regression_is_written_out_in_the_order_that_it_is_computed(report_of):
    terms = Page(report_of("regression")).within("td")
    assert "((min(max(age, 35), 75) / 10) ^ 2 \N{MINUS SIGN} 30) \N{MULTIPLICATION SIGN} [sex is m]" in terms


def test_restores_and_other_plans_are_shown_with_the_checks(report_of):
    report = report_of("score")
    restore = changed(report.timeline[0], type="database_restored")
    rival = OtherPlan(id="plan_1", title="An earlier try", model="model_1", same_model=True, state="withdrawn")
    page = Page(changed(report, timeline=[restore, *report.timeline], other_plans=[rival])).text
    assert "The database was restored" in page and "An earlier try plan_1 The same model_1 Withdrawn" in page


def test_tripod_items_are_claimed_only_where_the_report_answers_them(report_of):
    def claimed(study):
        return {row[0].text for row in blocks(report_of(study), "TRIPOD+AI items")[1].rows}

    assert claimed("regression") - claimed("score") == {"12g"}
    assert claimed("current_care") - claimed("score") == {"20c", "23b"}
    assert claimed("score") - claimed("trial") == {"12e", "23a"}


def test_the_banner_says_why_met_criteria_are_inconclusive(report_of):
    report = changed(report_of("continuous"), verdict="inconclusive")
    assert "separation of data that could not be checked" in Page(report).text
    emptied = Page(changed(report, sample=changed(report.sample, lost_target_levels=1))).text
    assert "left part of the target population without patients" in emptied and "separation of data" not in emptied


def test_the_first_page_counts_a_thousand_patients_under_each_rule(report_of):
    report = report_of("current_care")
    table = outline_of(report, []).opening[-2]
    model, care = ([int(cell.text) for cell in row[1:]] for row in table.rows)
    assert sum(model) == sum(care) == 1000 and sum(model[:2]) == sum(care[:2])
    assert model[0] / sum(model[:2]) == pytest.approx(Reading(report, []).result("sensitivity").estimate, abs=0.01)


def test_a_declaration_is_no_passed_check_and_a_missing_list_is_said_once(report_of):
    shown = {each.title: each.status.label for each in blocks(report_of("score"), "Integrity checks")[:4]}
    assert (shown["Reference independence"], shown["Overlap with development"]) == ("Declared", "No list")
    assert "could not be run" not in Page(report_of("score")).text
