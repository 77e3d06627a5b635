# In a step: plugins: [OWNER/bk-dynamic#v0.3.0]
name: bk-dynamic
description: Runs only the steps that a change needs, on the right hardware and in the fewest shards, and says why
author: The bk-dynamic maintainers
requirements:
  - bash
  - git
configuration:
  properties:
    config:
      type: string
      description: The config file, if not `.buildkite/dynamic.yml`.
    lanes:
      type: [string, array]
      items:
        type: string
      description: Triggers exactly these lanes, each by its first true rule, or else its first.
    dry_run:
      type: boolean
      description: Prints and annotates the plan, and uploads nothing.
    checks:
      enum: ["off", annotate, gate]
      description: >-
        `annotate` also shows what `lint` and `audit` find. `gate` fails the job before any upload if either would exit 1.
        With a base, only new findings count.
    closing:
      type: boolean
      description: Set by the plugin on the step that follows sharded steps. Not for pipeline.yml.
    shard:
      type: string
      description: Set by the plugin on a sharded step whose records the agent prepares. Not for pipeline.yml.
  additionalProperties: false
