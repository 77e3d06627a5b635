"""Jobs as the REST API lists them."""

import re
from datetime import datetime
from typing import Any


def moment(text: Any) -> float | None:
    try:
        return datetime.fromisoformat(re.sub(" ?(Z|UTC)$", "+00:00", text)).timestamp()
    except (TypeError, ValueError):
        return None
