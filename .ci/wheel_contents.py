"""Check the installed package against the source folder: its files and its dependencies."""

import ast
import re
import sys
from collections.abc import Iterator
from importlib import metadata, util
from pathlib import Path

import inspect_clinical


def files(folder: Path) -> set[Path]:
    """Every file but Python's caches."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}


def imported(path: Path) -> Iterator[str]:
    """The top-level modules that a file imports, in functions too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def project(requirement: str) -> str:
    """A requirement's name, in one spelling."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def problems(source: Path) -> Iterator[str]:
    """What is missing from the wheel, or from its requirements."""
    installed = Path(inspect_clinical.__file__).parent
    if not installed.is_relative_to(sys.prefix) or util.find_spec("torch"):
        yield "This is not a clean install of the core package."
    for path in sorted((files(source) | {Path("py.typed")}) - files(installed)):
        yield f"The wheel lacks {path}."
    required = metadata.requires("inspect_clinical") or []
    declared = {project(line) for line in required if not re.search("extra == .dev", line)}
    owners = metadata.packages_distributions()
    modules = {name for path in installed.rglob("*.py") for name in imported(path)}
    for name in sorted(modules - sys.stdlib_module_names - {"inspect_clinical"}):
        # The neural extra is not installed, but its modules are named as their projects are.
        if declared.isdisjoint(map(project, owners.get(name, [name]))):
            yield f"The package imports {name}, which pyproject.toml does not declare."


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or None)
