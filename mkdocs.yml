site_name: fastforest
site_description: Exact decision trees, random forests and extra trees for Python
site_dir: build/site
strict: true
use_directory_urls: false
exclude_docs: |
  /figures/
  /site/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

hooks: [docs/site/pages.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/site/docstrings.py]
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warnings: false  # The tests hold the docstrings to the signatures.
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Start:
      - install.md
      - Tutorial: walkthrough.md
      - scikit-learn.md
      - ranger.md
      - changelog.md
  - Fit:
      - Trees and forests: forests.md
      - AutoForest: auto-forest.md
      - Input tables and files: tables.md
      - Pruning: pruning.md
      - quantiles.md
      - imbalanced-classes.md
      - isolation.md
      - linear.md
  - Times and treatments:
      - survival.md
      - survival-scores.md
      - causal.md
  - Explain:
      - Feature importance and tuning: inspection.md
      - Conformal prediction: uncertainty.md
      - shapley.md
      - report.md
  - Run at scale:
      - Out-of-core training: large-tables.md
      - command-line.md
      - Batch training: batch.md
      - Distributed training: clusters.md
      - Serving and monitoring: production.md
      - onnx.md
      - other-tools.md
      - sharing.md
      - drift.md
  - Look up:
      - api.md
      - model-format.md
      - dataset-format.md
      - exact-search.md
      - benchmark.md
      - performance.md
      - references.md
  - Project:
      - architecture.md
      - contributing.md
      - Licence: licence.md
