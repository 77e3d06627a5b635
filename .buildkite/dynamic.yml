lanes:
  ready: .buildkite/steps.yml
  merge: .buildkite/steps.yml
skip_if_only: [LICENSE]
