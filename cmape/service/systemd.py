"""Tells systemd when the daemon is ready, and feeds its watchdog while the loop's thread is alive. See sd_notify(3)."""

import asyncio
import os
import socket
from contextlib import suppress

from cmape.service.driver import Driver

_LOOK_EVERY = 0.25


def notify(message: str) -> None:
    """Does nothing unless systemd started the daemon."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as line, suppress(OSError):
            line.sendto(message.encode(errors="replace"), "\0" + address[1:] if address[0] == "@" else address)


async def keep_informed(driver: Driver) -> None:
    """A standby has started too, and so has a daemon that waits for its database: a restart would help neither."""
    beat, status = 0.0, ""
    while "NOTIFY_SOCKET" in os.environ:
        now = " ".join((driver.trouble() or f"leading, in {driver.setup.mode} mode").split())
        if (driver.beat, now) != (beat, status):
            ready = "READY=1\n" * (not driver.trouble() or driver.phase in ("standby", "recovering"))
            notify(f"{ready}STATUS={now}" + "\nWATCHDOG=1" * (driver.beat != beat))
            beat, status = driver.beat, now
        await asyncio.sleep(_LOOK_EVERY)
