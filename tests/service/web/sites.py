"""What the daemons of the page's tests run, and how a tab logs in to one."""

from pathlib import Path

from tests.service.daemons import configure

READER = "reader-s3cret"
IMAGE, SCRIPT = "<img src=x onerror=alert(1)>", "</text><script>alert(2)</script>"
NODES = [IMAGE, "__proto__", SCRIPT, "D " + "long" * 40]
FIRST, SECOND = "..", "\"'><svg onload=alert(3)>/?#%2e"
FLOW = "<b>video</b>"
_EXAMPLE = Path(__file__).parents[3] / "examples" / "services"


def network():
    """A square whose flow runs along the top and down the right side, and fills them to three quarters."""
    names, delays = [FIRST, SECOND, "bottom", "left"], ["1ms", "1ms", "2ms", "2ms"]
    links = [
        {"name": name, "between": [NODES[place], NODES[(place + 1) % 4]], "capacity": "10G", "delay": delay}
        for place, (name, delay) in enumerate(zip(names, delays, strict=True))
    ]
    corners = [[0, 1], [1, 1], [1, 0], [0, 0]]
    return {
        "topology": {"links": links},
        "flows": [{"name": FLOW, "from": NODES[0], "to": NODES[2], "rate": "7.5G"}],
        "objects": {"Node": {name: {"position": corner} for name, corner in zip(NODES, corners, strict=True)}},
    }


def services(folder):
    broken = {name: {"load": 0.2, "healthy": False} for name in (IMAGE, "mail")}
    files = {"domains": [str(_EXAMPLE / "domain.yaml")], "policies": [str(_EXAMPLE / "policy.yaml")]}
    return configure(folder, {"objects": {"Service": broken}}, mode="approve", **files)


def code_for(daemon, token=None):
    headers = {"Authorization": f"Bearer {token or daemon.token}"}
    return daemon.http.post("/api/v1/logins", headers=headers).raise_for_status().json()["code"]


def log_in(page, daemon, token=None):
    page.goto(f"{daemon.url}/#login={code_for(daemon, token)}")
    page.locator("#intent-list details").first.wait_for()
