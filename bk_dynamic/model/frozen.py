"""A base for values with many fields, of which a plan makes thousands."""

from typing import Any

from typing_extensions import Self, dataclass_transform


@dataclass_transform(kw_only_default=True, frozen_default=True, eq_default=False)
class Frozen:
    """As a frozen dataclass, which takes ten times as long to make or to copy.

    A value holds only the fields that it was given. The defaults are its class's, so never change one in place.
    """

    def __init__(self, /, **given: Any) -> None:
        object.__setattr__(self, "__dict__", given)

    def changed(self, /, **values: Any) -> Self:
        return type(self)(**vars(self) | values)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{name} cannot be set; use changed()")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
