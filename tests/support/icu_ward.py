"""A small invented ward with every outcome, quick to build again with one thing changed."""

import random

from click.testing import CliRunner

from inspect_clinical.cli import main
from support.icu_sources import as_csv, own_cohort

RHYTHMS = ("fibrillation", "sinus")
_SPLITS = ("train", "test", "train", "validation")


def ward_rows(seed=0, patients=60):
    """Stays and events. A fast heart foretells death and a long stay; some patients return."""
    draw = random.Random(seed)
    stays, events = [], []
    for number in range(patients):
        for visit in range(1 + (number % 5 == 1)):
            ill = draw.random()
            dies, hours = ill + draw.gauss(0, 0.1) > 0.6, round(49 + 40 * ill + draw.random(), 2)
            stay = {
                "stay": f"S{number:03}-{visit}",
                "patient": f"P {number}",
                "split": _SPLITS[number % 4],
                "age": draw.choice([17, 44.9, 45, 70, 300, ""]),
                "sex": draw.choice("FM"),
                "los_hours": hours,
                "mortality": int(dies),
                "death_hours": hours if dies else "",
                "phenotype_sepsis": int(ill > 0.5),
                "phenotype_shock": int(draw.random() < ill),
            }
            stays.append(stay)
            for hour in range(0, int(hours), 3):
                rate = round(70 + 40 * ill + 0.3 * dies * hour + draw.gauss(0, 5))
                events.append([stay["stay"], hour + 0.5, "Heart rate", rate, "/min"])
                if draw.random() < 0.1:
                    events.append([stay["stay"], hour + 1, "Rhythm", draw.choice(RHYTHMS), ""])
    return stays, events


def ward(folder, stays=None, events=None):
    """Build the ward, or these rows, in a new folder."""
    if stays is None:
        stays, events = ward_rows()
    folder.mkdir(exist_ok=True)
    header = ["stay", "hours", "variable", "value", "unit"]
    table = as_csv([list(stays[0]), *(list(stay.values()) for stay in stays)])
    return own_cohort(folder, table, as_csv([header, *events]))


def icu_command(*arguments, fails=False):
    """The output of `inspect-clinical icu ...`."""
    result = CliRunner().invoke(main, ["icu", *map(str, arguments)], catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output
