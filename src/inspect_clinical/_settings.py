"""The environment variables that we read, and the defaults that commands share."""

import os
from pathlib import Path

from platformdirs import user_cache_path

DATA = "INSPECT_CLINICAL_DATA"
CACHE = "INSPECT_CLINICAL_CACHE"
OFFLINE = "INSPECT_CLINICAL_OFFLINE"
ALLOW_HOSTS = "INSPECT_CLINICAL_ALLOW_HOSTS"

# Inspect's own default is to retry for ever, even at a wrong address. Six take about 3 minutes.
MAX_RETRIES = 6


def data_folder() -> Path | None:
    """The site's own, possibly read-only, folder of `<source>/<file>`."""
    value = os.environ.get(DATA, "").strip()
    return Path(value).expanduser() if value else None


def cache_folder() -> Path:
    """Where downloads and built things go."""
    value = os.environ.get(CACHE, "").strip()
    return Path(value).expanduser() if value else user_cache_path("inspect_clinical")


def offline() -> bool:
    """Whether connections for data and weights are forbidden."""
    return os.environ.get(OFFLINE, "").strip().lower() not in ("", "0", "false", "no")


def allowed_hosts() -> list[str]:
    """The hosts and providers that the user has cleared for restricted data."""
    entries = os.environ.get(ALLOW_HOSTS, "").split(",")
    return [entry.strip().lower() for entry in entries if entry.strip()]
