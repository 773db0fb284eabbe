"""Each source becomes a `Draft`, and one writer turns any draft into a cohort."""
