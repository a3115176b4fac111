"""Learned arrays as safetensors bytes, which hold no code and so are safe to read from anywhere."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from cmape.errors import InputError

FORMAT = 1

Array = NDArray[Any]
# Views of a learner's own memory, by name: reading them saves it, and writing them restores it.
State = dict[str, Array]


def within(prefix: str, state: Mapping[str, Array]) -> State:
    return {f"{prefix}.{name}": array for name, array in state.items()}


def pack(kind: str, state: Mapping[str, Array], notes: Mapping[str, Any]) -> bytes:
    """`notes` is JSON. It is stored as the bytes of the tensor `notes`, with the kind and the format."""
    text = json.dumps({"kind": kind, "format": FORMAT, **notes}).encode()
    arrays = {name: np.ascontiguousarray(array) for name, array in state.items()}
    return save({**arrays, "notes": np.frombuffer(text, np.uint8)})


@contextmanager
def unpacked(kind: str, data: bytes) -> Iterator[tuple[State, dict[str, Any]]]:
    """The arrays and the notes. Whatever the block finds missing or malformed in them becomes an `InputError`."""
    try:
        saved = load(data)
        notes = json.loads(saved.pop("notes").tobytes())
        if notes["kind"] != kind:
            raise ValueError
        if notes["format"] != FORMAT:
            raise InputError(f"its format {str(notes['format'])[:20]} is from a newer release")
        yield saved, notes
    except (SafetensorError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise InputError(f"it is not a saved {kind}, or it is damaged") from None


def restore(state: Mapping[str, Array], saved: Mapping[str, Array]) -> None:
    """Overwrites all of the state, or none of it."""
    for name, array in state.items():
        if saved[name].shape != array.shape:
            raise InputError(f"it was saved with other sizes: {name} has {saved[name].shape}, not {array.shape}")
        if saved[name].dtype != array.dtype or not np.isfinite(saved[name]).all():
            raise ValueError(name)
    for name, array in state.items():
        array[...] = saved[name]
