# `make docs` links the manual's files into build/manual, laid out as in the repository.
site_name: jointie
docs_dir: build/manual
site_dir: build/site
strict: true
validation: { anchors: warn }
not_in_nav: |
  /experiments/
  /examples/

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
  palette:
    - media: "(prefers-color-scheme)"
      toggle: { icon: material/brightness-auto, name: Switch to light }
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: material/brightness-7, name: Switch to dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: material/brightness-4, name: Follow the system }
extra_css: [docs/site.css]
extra_javascript: [docs/site.js]

markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, toc: { permalink: true }]
hooks: [docs/hooks.py]
exclude_docs: /docs/*.py

plugins:
  - search: { separator: '[\s\-.,:()]+' }
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_if_no_docstring: true
            separate_signature: true
            merge_init_into_class: true
            show_overloads: false
            show_object_full_path: true
            heading_level: 2

nav:  # docs/hooks.py adds a page for each command
  - Start:
      - README.md
      - docs/tutorial.md
      - docs/cookbook.md
  - Your own rules:
      - docs/python.md
      - docs/language.md
      - docs/structures.md
      - docs/probabilities.md
      - docs/explanations.md
      - docs/discovery.md
      - docs/learning.md
      - docs/layer.md
  - Tasks and experiments:
      - docs/experiments.md
      - docs/manifests.md
      - docs/reports.md
      - docs/statistics.md
      - docs/running.md
      - docs/spans.md
      - docs/formats.md
      - docs/scarce.md
      - docs/opinion.md
      - docs/emotion-cause.md
      - docs/new-text.md
      - docs/pretrained.md
  - The engine:
      - docs/engine.md
      - docs/solvers.md
      - docs/performance.md
      - docs/tuffy.md
      - docs/relatives.md
  - Reference:
      - docs/api.md
      - docs/reference.md
      - docs/plugins.md
      - CHANGELOG.md
      - CONTRIBUTING.md
