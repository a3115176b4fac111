"""What every environment with numbered actions checks before a step."""

from typing import SupportsInt

import gymnasium

from cmape.errors import InputError


def checked(action: SupportsInt, count: int, over: bool) -> int:
    """The action's number, if it is one of `count` and the episode is not `over`."""
    if over:
        raise gymnasium.error.ResetNeeded("call reset() to begin an episode")
    if not 0 <= int(action) < count:
        raise InputError(f"the action must be from 0 to {count - 1}")
    return int(action)
