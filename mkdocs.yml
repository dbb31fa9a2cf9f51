site_name: blink
site_description: Does a reasoning vision-language model keep looking at the image while it thinks?
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
extra_css: [site.css]
use_directory_urls: false # so that site/ opens from disk

strict: true
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

nav:
  - index.md
  - Guides:
      - first-trace.md
      - report.md
      - own-data.md
      - rollouts.md
      - own-model.md
      - comparing.md
      - interventions.md
      - monitor.md
  - Reference:
      - glossary.md
      - api.md
      - configuration.md
      - formats.md
      - benchmarks.md
      - boxes.md
      - model-types.md
      - engines.md
      - clusters.md
      - reruns.md
      - viewer.md
      - outputs.md
      - signals.md
  - Method:
      - method.md
      - grading.md
      - dilution.md
      - statistics.md
  - The project:
      - validation.md
      - performance.md
      - architecture.md
