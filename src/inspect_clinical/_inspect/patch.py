"""Wrapping one of Inspect's functions."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any


def wrap(owner: Any, name: str, around: Callable[..., Awaitable[Any]]) -> None:
    """Replace an async function with `around(original, *args, **kwargs)`."""
    is_classmethod = isinstance(vars(owner)[name], classmethod)
    original = getattr(owner, name).__func__ if is_classmethod else getattr(owner, name)

    @wraps(original)
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        return await around(original, *args, **kwargs)

    setattr(owner, name, classmethod(wrapper) if is_classmethod else wrapper)
