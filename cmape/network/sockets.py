"""Listening for connections, and why a connection cannot be had."""

import os
import socket

from cmape.errors import InputError


def listening(host: str, port: int) -> socket.socket:
    """The cause of its `InputError` is only the reason, for the caller to put in a sentence."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # A TypeError is Python's answer to a name that cannot be encoded.
    except (OSError, TypeError) as error:
        raise InputError(reason_of(error)) from None


def reason_of(error: Exception) -> str:
    """The system's words for it, without the address. A resolver's errors have numbers below 0."""
    number = getattr(error, "errno", None) or 0
    return os.strerror(number).lower() if number > 0 else "there is no such host"
