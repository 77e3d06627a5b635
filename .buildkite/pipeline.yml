steps:
  - label: ":pipeline: Plan"
    command: "true"
    plugins:
      - ./.buildkite/plugin: {} # A link to this checkout's hooks, so that a change is planned by its own code.
