# The quick checks of .ci/run, with the tools of the active environment. CONTRIBUTING.md says how to install them.
repos:
  - repo: local
    hooks:
      - { id: ruff-check, name: ruff check, entry: ruff check --fix --force-exclude, language: system, types_or: [python, pyi] }
      - { id: ruff-format, name: ruff format, entry: ruff format --force-exclude, language: system, types_or: [python, pyi] }
      - { id: clang-format, name: clang-format, entry: clang-format -i, language: system, files: '^cpp/.*\.(cpp|h)$' }
      - { id: mypy, name: mypy, entry: mypy, language: system, types_or: [python, pyi], pass_filenames: false }
      - id: import-linter
        name: import-linter
        entry: env PYTHONPATH=python lint-imports --no-cache
        language: system
        types_or: [python, pyi]
        pass_filenames: false
