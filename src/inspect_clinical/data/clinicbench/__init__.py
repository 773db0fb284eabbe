"""The 17 datasets of ClinicBench: what each holds, and how it is read."""
