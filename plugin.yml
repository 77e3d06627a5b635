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
      description: The config file. The default is .buildkite/dynamic.yml.
    lanes:
      type: [string, array]
      items:
        type: string
      description: Run exactly these lanes, whatever their rules say.
    dry_run:
      type: boolean
      description: Print the plan and the steps, and upload nothing.
    checks:
      enum: ["off", annotate, gate]
      description: Run lint and audit too, as an annotation or as a gate.
    closing:
      type: boolean
      description: Set by the plugin on the step that follows sharded steps. Not for pipeline.yml.
    shard:
      type: string
      description: Set by the plugin on a sharded step whose records the agent prepares. Not for pipeline.yml.
  additionalProperties: false
