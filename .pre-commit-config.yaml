# These use the project's own environment, so they agree with CI. `make lint` creates it.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^src/
        pass_filenames: false
      - id: no-logs
        name: logs hold patient text
        entry: Do not commit an Inspect log
        language: fail
        files: \.eval$
        exclude: ^tests/fixtures/
