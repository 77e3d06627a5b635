"""The time that a step's shards may take, and why a split misses it."""

from typing import NamedTuple

from bk_dynamic.model.config import ShardSettings
from bk_dynamic.shards.packing import Packer, Shard, slowest

_OF_TIMEOUT = 0.9  # Times drift, and a shard that reaches its timeout is killed.


class Budget(NamedTuple):
    settings: ShardSettings
    timeout_minutes: float | None
    measured_setup: float
    fixed: int | None  # An explicit `parallelism`.

    @property
    def setup(self) -> float:
        """The seconds that each shard spends outside its tests."""
        return self.settings.setup_minutes * 60 + self.measured_setup

    @property
    def limit(self) -> float:
        """The seconds that the slowest shard should take."""
        return 60 * min(self.settings.target_minutes, (self.timeout_minutes or float("inf")) * _OF_TIMEOUT)

    @property
    def without_timings(self) -> int:
        return self.fixed or min(self.settings.initial, self.settings.max_shards)


def shortfall(packer: Packer, shards: list[Shard], budget: Budget) -> str:
    """Return why the shards miss their target, or empty text if they meet it."""
    target = f"the target of {budget.limit / 60:g} min"
    if slowest(shards) + budget.setup <= budget.limit * (1 + 1e-9):
        return ""
    if budget.setup >= budget.limit:
        return f"setup alone takes {budget.setup / 60:.1f} min, over {target}"
    if packer.longest + budget.setup > budget.limit:
        return f"{packer.longest_name} alone takes {(packer.longest + budget.setup) / 60:.1f} min, over {target}"
    return f"{'its parallelism' if budget.fixed else 'max_shards'} does not allow {target}"
