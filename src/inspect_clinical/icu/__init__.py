"""ICU cohorts: building, storing and sampling them, and turning samples into model inputs."""
