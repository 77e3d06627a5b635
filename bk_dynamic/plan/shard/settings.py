"""Whether a step is sharded, and to what target."""

from bk_dynamic.model.config import Config, ShardSettings
from bk_dynamic.model.steps import Step


def settings_of(step: Step, config: Config) -> ShardSettings | None:
    """The config's settings under the step's own, or None if the step is not to be sharded."""
    own = step.written.fields.automatic_shard
    if "automatic_shard" in step.written.raw:
        return own and config.sharding.model_copy(update={name: getattr(own, name) for name in own.model_fields_set})
    by_default = config.sharding.automatic_shard and step.kind == "command" and "parallelism" not in step.body
    return config.sharding if by_default else None
