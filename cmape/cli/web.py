"""The command that logs a browser in."""

from cmape.cli.options import Json, StateDir, Url
from cmape.cli.remote import daemon_at, show


def web(url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """Print a link that logs in to the daemon's web page. It works once, within ten minutes."""
    with daemon_at(url, state_dir) as daemon:
        login = daemon.call("POST", "logins")
    show({"link": f"{daemon.url}/#login={login['code']}", "lasts": login["lasts"]}, json, lambda made: [made["link"]])


COMMANDS = (web,)
