# The manual as a site, for Zensical. Build it with scripts/site, which gathers the pages into docs_dir.
site_name: leakwise
site_description: Tell from sound whether a pipe leaks.
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false # So that the site also opens from disk.

theme:
  font: false # No request leaves the reader's machine.
  features: [navigation.sections, navigation.footer, content.code.copy]

extra_css: [docs/site.css]

markdown_extensions:
  - tables
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            separate_signature: true
            show_signature_annotations: true
            line_length: 90
            filters: ["!^_"]

nav:
  - Home: README.md
  - Contents: docs/index.md
  - Tutorials:
      - From logger files to a dig: docs/tutorials/water.md
      - A plant monitor: docs/tutorials/plant.md
      - Kernels and your own model: docs/tutorials/model.md
  - Scoring:
      - Verdicts and baselines: docs/scoring.md
      - Reasons and their codes: docs/reasons.md
      - Input: docs/input.md
      - Archives: docs/archives.md
      - Services and live feeds: docs/services.md
  - Field work:
      - Survey: docs/survey.md
      - Location: docs/location.md
      - Explain: docs/explain.md
  - Models:
      - Water method: docs/water.md
      - Water card: models/water.md
      - Water-fast card: models/water-fast.md
      - Ultrasonic method: docs/ultrasonic.md
      - Ultrasonic card: models/ultrasonic.md
      - Ultrasonic-fast card: models/ultrasonic-fast.md
      - Evaluating and training: docs/training.md
      - Model files: docs/models.md
      - Public recordings: docs/recordings.md
      - The papers:
          - Summary: docs/papers.md
          - Water tables: docs/papers-water.md
          - Ultrasonic tables: docs/papers-ultrasonic.md
  - Speed:
      - Kernels: docs/kernels.md
      - Performance: docs/performance.md
      - Awkward sizes: docs/performance-sizes.md
  - API reference:
      - Scoring: docs/api/scoring.md
      - Files and archives: docs/api/files.md
      - Field work: docs/api/field.md
      - Models and simulation: docs/api/models.md
      - Kernels: docs/api/kernels.md
  - The project:
      - Installing: docs/installing.md
      - Glossary: docs/glossary.md
      - Changelog: CHANGELOG.md
      - Contributing: CONTRIBUTING.md
      - Stored files: tests/stored/README.md
      - Third-party notices: THIRD_PARTY_NOTICES.md
