site_name: BreastCAD
site_description: Computer-aided diagnosis of breast lesions in 3D Slicer
theme:
  name: readthedocs
  highlightjs: false
extra_css: [manual.css]
markdown_extensions: [tables, { pymdownx.highlight: { noclasses: true } }, pymdownx.superfences, { toc: { permalink: true } }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., BreastCAD]
          options:
            docstring_style: numpy
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            show_labels: false
            members_order: source
            merge_init_into_class: true
            show_signature_annotations: true
            separate_signature: true
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - index.md
  - Tutorials:
      - tutorials/first-case.md
      - tutorials/validated-model.md
  - How to:
      - how-to/module.md
      - how-to/find-lesions.md
      - how-to/report.md
      - how-to/compare-visits.md
      - how-to/pretrained.md
      - how-to/cohorts.md
      - how-to/train.md
      - how-to/evaluate.md
      - how-to/library.md
      - how-to/scripting.md
  - Reference:
      - reference/commands.md
      - reference/inputs.md
      - reference/formats.md
      - reference/dicom-export.md
      - reference/dce.md
      - reference/anatomy.md
      - reference/fitting.md
      - reference/diffusion.md
      - reference/ultrasound.md
      - reference/mammography.md
      - reference/features.md
      - reference/training.md
      - reference/module.md
      - reference/api.md
  - Evidence:
      - validation.md
      - reference/benchmarks.md
  - Contributing:
      - architecture.md
