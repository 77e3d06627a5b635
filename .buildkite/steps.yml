steps:
  # The docs are checked by tests, so every other change runs this.
  - label: Tests, linters and types
    key: checks
    command: .ci/run
    timeout_in_minutes: 15
