site_name: funsearch
site_description: Evolve readable programs with a language model, and test them out of distribution
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_toc_entry: false
            heading_level: 3
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - Start:
      - index.md
      - tutorial.md
      - glossary.md
  - How to:
      - models.md
      - gymnasium.md
      - fitting.md
      - speed.md
      - studies.md
      - projects.md
      - tasks.md
      - probing.md
      - own-baselines.md
      - library.md
      - extending.md
      - cluster.md
      - reproducing.md
  - Reference:
      - cli.md
      - python.md
      - specs.md
      - search.md
      - strategies.md
      - prompts.md
      - replies.md
      - mutator.md
      - testing.md
      - exporting.md
      - baselines.md
      - comparing.md
      - comparability.md
      - viewer.md
      - database.md
      - sandbox.md
      - platforms.md
      - environments.md
      - karel-rules.md
      - torcs.md
      - synthesis-karel.md
      - synthesis-psm.md
      - synthesis-torcs.md
      - architecture.md
  - Results:
      - results/paper.md
      - results/karel.md
      - results/parking.md
      - results/torcs.md
      - results/programs.md
      - results/hardening.md
      - results/networks.md
      - results/gymnasium.md
      - results/prompts.md
      - results/strategies.md
      - results/statistics.md
      - results/overhead.md
      - results/projects.md
      - results/reliability.md
      - results/environments.md
      - results/memory.md
