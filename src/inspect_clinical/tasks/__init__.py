"""What a task is, and in `repsum`, `clinicbench` and `icu`, each suite's declarations."""
