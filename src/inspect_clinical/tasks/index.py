"""Every task, for the commands that list and run them."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspect_clinical.baselines.icu.catalog import names_for
from inspect_clinical.data.clinicbench.datasets import DATASETS
from inspect_clinical.icu import terms
from inspect_clinical.tasks.clinicbench.build import baselines_of
from inspect_clinical.tasks.repsum import BASELINES


@dataclass(frozen=True)
class Entry:
    """One task.

    Attributes:
        source: The name of its default data.
        baselines: Those that are quick enough to add to any comparison.
        generates: False if it needs log-probabilities, which most providers lack.
    """

    name: str
    suite: str
    source: str
    baselines: Sequence[str]
    generates: bool = True


TASKS = (
    Entry("mimic_repsum", "repsum", "mimic_hospital_course", BASELINES),
    Entry("mimic_repsum_perplexity", "repsum", "mimic_hospital_course", (), generates=False),
    *(
        Entry(f"icu_{name}", "icu", "mimic_iii", names_for(name, quick=True))
        for name in terms.TASKS
    ),
    *(
        Entry(f"clinicbench_{name}", "clinicbench", name, baselines_of(dataset))
        for name, dataset in DATASETS.items()
    ),
)
