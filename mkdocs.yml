site_name: noc-lightning
site_description: Image captions with your own names in them
site_dir: build/site
theme:
  name: material
  font: false  # or every page would call a font server
  features: [navigation.sections, content.code.copy]
extra_css: [site.css]
hooks: [docs/pages.py]
exclude_docs: pages.py
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: true
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            members_order: source
            filters: ["!^_(?!_call__)"]
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
markdown_extensions: [tables, pymdownx.superfences, {toc: {permalink: true, toc_depth: 3}}]
validation: {anchors: warn}
nav:
  - Start: index.md
  - Caption: [captioning.md, checking.md, own-objects.md, outputs.md, pretrained.md, models.md]
  - Train: [own-data.md, tuning.md, training.md, data.md, extending.md, smoke-tests.md]
  - Research: [crn.md, p2c.md, comparing.md, scores.md, results.md, performance.md]
  - Look up: [api.md, files.md, glossary.md, development.md, changelog.md]
