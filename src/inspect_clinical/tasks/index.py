"""Every task of the package, for the registry, the commands and the report."""

from inspect_clinical.tasks import clinicbench, icu, repsum

TASKS = {task.name: task for suite in (repsum, icu, clinicbench) for task in suite.DECLARATIONS}
