"""Writing a report's folder."""

from pathlib import Path

from inspect_clinical._files import write_text
from inspect_clinical.report.analysis import Report
from inspect_clinical.report.documents import latex, markdown
from inspect_clinical.report.page import page
from inspect_clinical.report.spreadsheets import comparisons_csv, results_csv


def write_report(report: Report, out: Path) -> Path:
    """Write every format, and return the page."""
    # All are made before any is written, so that a failure leaves the old set whole.
    files = {
        "results.csv": results_csv(report),
        "comparisons.csv": comparisons_csv(report),
        "results.md": markdown(report),
        "results.tex": latex(report),
        "index.html": page(report),
    }
    for name, text in files.items():
        write_text(out / name, text)
    return out / "index.html"
