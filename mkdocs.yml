site_name: jaxfs
site_description: Find which columns of a table a model needs.
use_directory_urls: false  # The built pages then also open straight from the disk.

theme:
  name: readthedocs
  highlightjs: false  # Pygments colours the code at build time, so the site needs no network.
  navigation_depth: 3
extra_css: [theme/style.css]
exclude_docs: theme/*.py

nav:
  - Home: index.md
  - Tasks:
      - Select: select.md
      - Check: check.md
      - Explain: explain.md
      - Sparse tables: sparse.md
      - Find what matters: relevant.md
      - Speed up: speed-up.md
      - Extend: extend.md
  - Methods:
      - default.md
      - quality.md
      - genetic.md
      - sequential.md
      - filters.md
      - neighbours.md
      - models.md
      - wrappers.md
  - Reference:
      - glossary.md
      - api.md
      - files.md
      - screening.md
      - command-line.md
      - saving.md
      - limits.md
      - clusters.md
      - The first paper: first-paper.md
      - The second paper: second-paper.md
      - architecture.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_section_style: list
            extensions: [docs/theme/examples.py]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
