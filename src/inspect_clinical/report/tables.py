"""The tables that the page, the Markdown and the LaTeX share, as plain text."""

import math
from collections.abc import Sequence

from inspect_clinical._messages import listed
from inspect_clinical.comparison.analysis import Analysis
from inspect_clinical.comparison.breakdowns import Breakdown
from inspect_clinical.comparison.errors import UNNAMED, Count
from inspect_clinical.comparison.pairs import Difference
from inspect_clinical.comparison.summary import count_text
from inspect_clinical.comparison.suppression import HIDDEN, HIDDEN_NOTE, SMALLEST_GROUP
from inspect_clinical.judge.prompt import KINDS
from inspect_clinical.replies.status import Status
from inspect_clinical.report import wording
from inspect_clinical.report.text_table import MOST_ARMS, Cell, TextTable
from inspect_clinical.report.ward import group_tables, ward_tables
from inspect_clinical.scorers.findings import ERRORS, FINDINGS
from inspect_clinical.scorers.rows import count_clusters

_VERDICTS = {"a_better": "A is better", "b_better": "B is better", "cannot_tell": "cannot tell"}
_SHARES = {
    "budget_extended": "given more tokens to reason",
    "capped": "reached the token cap",
    "cut": "cut at a blank line",
    "unwrapped": "unwrapped before overlap",
    "fallback": "read by a fallback",
    "prompt_cut": "prompt cut by the server",
    "filled": "predictions filled in",
}


def figures_table(analysis: Analysis) -> TextTable:
    """Every figure down the side, and every arm across."""
    summaries, headline = analysis.summaries, analysis.headline
    first = [x.name for x in analysis.section.answer.measures if x.clinical and headline.clinical]
    names = dict.fromkeys([headline.name, *first, *(name for s in summaries for name in s.figures)])
    rows: list[Sequence[Cell]] = [
        [name, *(s.figures.get(name, "not computed") for s in summaries)] for name in names
    ]

    def add(name: str, cells: Sequence[object]) -> None:
        if any(cells):
            rows.append([name, *("-" if cell is None else str(cell) for cell in cells)])

    add("samples", [f"{len(s.arm.ids):,}" for s in summaries])
    clusters = [count_clusters(s.arm.rows) for s in summaries]
    if clusters != [len(s.arm.ids) for s in summaries]:
        add("clusters resampled", [f"{count:,}" for count in clusters])
    cases = [None if s.cases is None else count_text(analysis.section, s.cases) for s in summaries]
    add("cases", cases)
    add("distinct scores", [s.distinct_scores and f"{s.distinct_scores:,}" for s in summaries])
    for name in dict.fromkeys(name for s in summaries for name in s.shares):
        if name == Status.ANSWERED or any(s.shares.get(name) for s in summaries):
            shares = [
                wording.share(s.shares[name]) if name in s.shares else None for s in summaries
            ]
            add(_SHARES.get(name, name), shares)
    used = [None if s.arm.is_baseline else s.usage for s in summaries]
    add("token budget", [u and u.token_budget for u in used])
    add("reasoning effort", [u and (u.reasoning_effort or "default") for u in used])
    add("tokens in / out", [u and f"{u.input_tokens:,} / {u.output_tokens:,}" for u in used])
    seconds = [u and u.median_seconds for u in used]
    add("median latency", [None if x is None else f"{x:.2f} s" for x in seconds])
    costs = [s.usage.cost and s.usage.cost / len(s.arm.rows) * 1000 for s in summaries]
    add("cost per 1,000 samples", [None if x is None else f"${x:,.2f}" for x in costs])
    judged = [(s.usage.judge_input_tokens, s.usage.judge_output_tokens or 0) for s in summaries]
    add("judge's tokens in / out", [read and f"{read:,} / {wrote:,}" for read, wrote in judged])
    costs = [(cost := s.usage.judge_cost) and cost / len(s.arm.rows) * 1000 for s in summaries]
    add("judge's cost per 1,000 samples", [None if x is None else f"${x:,.2f}" for x in costs])
    note = f"{wording.missing_rules(analysis)} A status that is not listed did not occur."
    if "auprc" in names:
        note += " auprc is the benchmark's trapezoid, which rewards ties; read average_precision."
    for reason in dict.fromkeys(why for s in summaries for why in s.undefined.values()):
        own = [s for s in summaries if reason in s.undefined.values()]
        which = listed((name for name, why in own[0].undefined.items() if why == reason), "or")
        note += f" For {wording.names(s.arm for s in own)}, there is no {which}: {reason}."
    return TextTable("Figures", ["", *(s.arm.label for s in summaries)], rows, note)


def errors_table(analysis: Analysis) -> TextTable:
    """Each arm's share of summaries with each kind of error, if findings lead the section."""
    names = ["any_error", *ERRORS, "called_normal"]
    shown = analysis.ranked if FINDINGS.leading[0] in analysis.section.answer.leading else []
    rows: list[Sequence[Cell]] = [
        [s.arm.label, *(s.figures.get(name, "not computed") for name in names)] for s in shown
    ]
    note = (
        "Shares of summaries. Called normal is a share of those whose reference is abnormal. "
        "A missing answer is an error, misses every finding and calls the study normal. An error "
        "that was never seen has an interval of 0 to 0, but may occur in up to 3 of as many "
        "summaries as were checked."
    )
    return TextTable("Clinical errors", ["model", *map(_spaced, names)], rows, note)


def findings_table(analysis: Analysis) -> TextTable:
    """Findings down the side, the commonest first, and each arm's errors in them."""
    arms, rows = analysis.errors, list[Sequence[Cell]]()
    names = {*(x for arm in arms for x in arm.references), *(x for a in arms for x, _ in a.errors)}
    # The arm that covers the most samples gives the references' counts.
    due = max(zip(analysis.section.arms, arms, strict=True), key=lambda x: len(x[0].ids))[1]
    for name in sorted(names, key=lambda name: (-(due.references.get(name) or 0), name)):
        cells = (
            [f"{_count(x.errors[name, k])} {_spaced(k)}" for k in ERRORS if (name, k) in x.errors]
            for x in arms
        )
        errors = [", ".join(cell) or "-" for cell in cells]
        rows.append([name, "" if name == UNNAMED else _count(due.references.get(name, 0)), *errors])
    if any(arm.unstated != 0 for arm in arms):
        rows.append(["missed, but not in the source", "", *(_count(x.unstated) for x in arms)])
    header = ["finding", "references", *(arm.label for arm in analysis.section.arms)]
    note = f"Counts of summaries, in all epochs.{_hidden_note(analysis)}"
    if UNNAMED in names:
        note += (
            f' Errors that are "{UNNAMED}" are too rare to place, and show as "-" in their rows.'
        )
    return TextTable("Errors by finding", header, rows, note)


def judged_table(analysis: Analysis) -> TextTable:
    """The judge's kinds of error down the side."""
    kinds = [kind for kind in KINDS if any(kind in arm.judged for arm in analysis.errors)]
    rows = [[_spaced(k), *(_count(x.judged.get(k, 0)) for x in analysis.errors)] for k in kinds]
    header = ["kind", *(arm.label for arm in analysis.section.arms)]
    note = f"Counts of summaries, by any member of a jury.{_hidden_note(analysis)}"
    return TextTable("Significant errors that the judge found", header, rows, note)


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def _count(count: Count) -> str:
    return HIDDEN if count is None else f"{count:,}"


def _hidden_note(analysis: Analysis) -> str:
    return f" {HIDDEN_NOTE}" if analysis.section.restricted else ""


def comparisons_table(
    caption: str, analysis: Analysis, comparisons: Sequence[Difference]
) -> TextTable:
    """Pairs of arms, one a row. Of many arms, only each one's pair with the one to beat."""
    note, section = "", analysis.section
    if len(section.arms) > MOST_ARMS:
        hub = section.reference or analysis.leader()
        few = sum(not arm.automatic for arm in section.arms) <= MOST_ARMS
        comparisons = [x for x in comparisons if hub in (x.a, x.b) or (few and x.family == "arms")]
        own = ", and the study's arms against each other" if few else ""
        note = f"Each arm against {hub.label}{own}. comparisons.csv has every pair."
    header = (
        "measure",
        "A",
        "B",
        "A minus B",
        "n",
        "p (Holm)",
        "could show",
        "n to tell",
        "verdict",
    )
    rows: list[Sequence[Cell]] = []
    for c in comparisons:
        verdict = _VERDICTS[c.verdict] + (f" ({c.note})" if c.note else "")
        if c.margin and c.winner is not c.a:
            within = {True: "within", False: "not shown to be within", None: "no verdict on"}
            verdict += f"; {within[c.within_margin]} the margin"
        size = wording.number(c.detectable).replace("undefined", "-")
        needed = wording.would_tell([c.n_needed]) or "-"
        tests = f"{c.figure.n:,}", wording.p_text(c.p_holm), size, needed
        rows.append([c.measure.name, c.a.label, c.b.label, c.figure, *tests, verdict])
    return TextTable(caption, header, rows, note)


def other_comparisons_table(analysis: Analysis) -> TextTable:
    """The pairs on the measures whose verdicts are not given in words."""
    others = [x for x in analysis.differences if x.measure not in analysis.section.leading]
    return comparisons_table("Other measures", analysis, others)


def breakdown_table(analysis: Analysis, breakdown: Breakdown) -> TextTable:
    """Groups down the side, with their sizes."""
    has_cases = any(group.cases for group in breakdown.groups)
    rows: list[Sequence[Cell]] = []
    for group in breakdown.groups:
        sizes = sorted({figure.n or 0 for figure in group.figures if figure})
        size = " to ".join(f"{n:,}" for n in dict.fromkeys((sizes[0], sizes[-1])))
        counts = [size, group.cases or ""] if has_cases else [size]
        rows.append([group.name, *counts, *(figure or "-" for figure in group.figures)])
    counts = ["n", "cases"] if has_cases else ["n"]
    header = [breakdown.by, *counts, *(arm.label for arm in analysis.section.arms)]
    values = [figure.value for group in breakdown.groups for figure in group.figures if figure]
    notes = []
    if has_cases and any(map(math.isnan, values)):
        notes.append("AUROC is undefined in a group that has no cases, or only cases.")
    if withheld := breakdown.withheld:
        notes.append(
            f"Groups withheld, for having under {SMALLEST_GROUP} patients or for giving such a "
            f"group away: {withheld}. If the groups are your own, merge the small ones to see more."
        )
    if any(group.cases == HIDDEN for group in breakdown.groups):
        notes.append(HIDDEN_NOTE)
    caption = wording.capitalised(f"{breakdown.title} by {breakdown.by}")
    return TextTable(caption, header, rows, " ".join(notes))


def alerts_table(analysis: Analysis) -> TextTable:
    """Sensitivity and PPV at each alert budget."""
    found = {(x.arm, x.budget): x for x in analysis.views.alerts}
    budgets, rows = sorted({budget for _, budget in found}), []
    for index in sorted({arm for arm, _ in found}):
        rows.append(row := [analysis.section.arms[index].label])
        for x in (found.get((index, budget)) for budget in budgets):
            rates = (wording.number(x.sensitivity), wording.number(x.ppv)) if x else ("-", "-")
            row += [f"{x.alerts:,.0f}" if x else "-", *rates]
    titles = ((f"alerts at {x * 100:g}%", "sensitivity", "PPV") for x in budgets)
    header = ["model", *(title for three in titles for title in three)]
    note = (
        "The budget is the share of these samples with the highest scores, and ties are split "
        "evenly. So this describes the ranking, and not a threshold that was fixed beforehand."
    )
    return TextTable("At an alert budget", header, rows, note)


def external_table(analysis: Analysis) -> TextTable:
    """Each arm that was fitted on another cohort, with its figure there beside its figure here."""
    headline, rows = analysis.headline, list[Sequence[Cell]]()
    for x in analysis.externals:
        both = x.home.get(headline.name), analysis.summary_of(x.arm).figures.get(headline.name)
        pairs = ((figure, f"{figure.n:,}") if figure else ("not recorded", "-") for figure in both)
        rows.append([x.arm.label, x.source, *(cell for pair in pairs for cell in pair)])
    header = ["model", "fitted on", f"{headline.title} at home", "n", f"{headline.title} here", "n"]
    notes = [
        "At home is the test split of the cohort that a model was fitted on. The two figures "
        "are not paired, and their gap carries no verdict.",
        *dict.fromkeys(x.caution for x in analysis.externals if x.caution),
    ]
    if not all(x.home for x in analysis.externals):
        notes.append(
            "A figure is not recorded if that cohort has no test split, or if an earlier release "
            "saved the model; `icu train --save` then adds it."
        )
    if shifts := dict.fromkeys(shift for x in analysis.externals for shift in x.shifts):
        notes += ["Known shifts between the cohorts:", *shifts]
    return TextTable("External validation", header, rows, " ".join(notes))


def section_tables(analysis: Analysis) -> list[TextTable]:
    """A section's tables in reading order, without the comparisons on its lesser measures."""
    arms = len(analysis.section.arms)
    leading = [pair for view in analysis.by_measure for pair in view.headline_pairs]
    by_arm = [findings_table(analysis), judged_table(analysis), figures_table(analysis)]
    tables = [external_table(analysis), *(x for table in by_arm for x in table.narrowed(arms))]
    tables.append(comparisons_table("Paired differences", analysis, leading))
    # A breakdown with no rows still says that its groups are withheld.
    by_group = [breakdown_table(analysis, x) for x in analysis.breakdowns if x.groups or x.withheld]
    by_group += group_tables(analysis)
    return [
        *(x for x in tables if x.rows),
        *(part for x in ward_tables(analysis) for part in x.narrowed(arms)),
        *(x for x in [alerts_table(analysis)] if x.rows),
        *(part for x in by_group for part in x.narrowed(arms)),
    ]
