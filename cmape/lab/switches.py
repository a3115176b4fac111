"""An Open vSwitch bridge for each node, on the datapath that needs no kernel module."""

import os
import re
from collections.abc import Iterable

from cmape.lab.cabling import HOST_PORT, Cabling, Plug
from cmape.lab.sandbox import LabError, wait_until

PROGRAMS = dict.fromkeys(("ovsdb-tool", "ovsdb-server", "ovs-vsctl", "ovs-vswitchd", "ovs-ofctl"), "openvswitch-switch")
CONTROLLER = "127.0.0.1:6653"
_FOLDER = "/run/ovs"
_ENVIRONMENT = dict.fromkeys(("OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR"), _FOLDER)
_QUIET = "-vsyslog:off", "-vconsole:warn"


class Switches:
    """A node's datapath id is its number. With `bfd`, links are watched by BFD at that interval in seconds."""

    def __init__(self, cabling: Cabling, bfd: float | None = None) -> None:
        if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
            raise LabError("Open vSwitch needs /dev/net/tun, which is missing here or closed to this user")
        self._cabling, self._sandbox, database = cabling, cabling.sandbox, f"{_FOLDER}/conf.db"
        self._sandbox.file(_FOLDER).mkdir()
        self.run("ovsdb-tool", "create", database)
        log = f"{_FOLDER}/log"
        listen = f"--remote=punix:{_FOLDER}/db.sock"
        self._sandbox.spawn("ovsdb-server", database, listen, *_QUIET, log=log, environment=_ENVIRONMENT)
        wait_until(self._sandbox.file(f"{_FOLDER}/db.sock").exists, "Open vSwitch's database")
        # Its rules' counters are brought up to date this often, in ms; by default only twice a second.
        self.vsctl([["init"], ["set", "Open_vSwitch", ".", "other_config:max-revalidator=100"]], "--no-wait")
        command = "ovs-vswitchd", "--disable-system", "--pidfile", *_QUIET
        self.process = self._sandbox.spawn(*command, log=log, environment=_ENVIRONMENT)
        self.vsctl(step for node in cabling.sites for step in self._bridge(node, bfd))
        # add-port succeeds even if the port could not be opened.
        if error := self.vsctl([["--columns=error", "list", "Interface"]], "--bare").strip():
            raise LabError(f"Open vSwitch could not open a port: {error.splitlines()[0]}")

    def run(self, *command: str, input: str = "") -> str:
        """The output of one of Open vSwitch's programs."""
        return self._sandbox.run("env", *map("=".join, _ENVIRONMENT.items()), *command, input=input)

    def vsctl(self, steps: Iterable[list[str]], *options: str) -> str:
        words = [word for step in steps for word in ("--", *step)]
        return self.run("ovs-vsctl", "--timeout=100", "-vsyslog:off", *options, *words)

    def overruns(self) -> int:
        """The frames that were dropped at its ports because Open vSwitch did not get to read them in time."""
        sockets = self._sandbox.run("ss", "--packet", "--memory", "--all")
        return sum(map(int, re.findall(r",d(\d+)\)", sockets)))

    def bridge(self, node: str) -> str:
        return f"s{self._cabling.sites[node].number}"

    def _bridge(self, node: str, bfd: float | None) -> list[list[str]]:
        site, bridge = self._cabling.sites[node], self.bridge(node)
        settings = "datapath_type=netdev", "fail_mode=secure", "protocols=OpenFlow13"
        own = f"other_config:datapath-id={site.number:016x}", "other_config:disable-in-band=true"
        steps = [["add-br", bridge], ["set", "Bridge", bridge, *settings, *own]]
        # Without this, it takes the shaping off each port.
        steps.append([f"--id=@{bridge}", "create", "QoS", "type=linux-noop"])
        for plug in [Plug(site, HOST_PORT), *self._cabling.plugs(site)]:
            watch = [f"bfd:{key}={round(bfd * 1000)}" for key in ("min_tx", "min_rx")] if bfd else []
            watch = ["bfd:enable=true", *watch] if bfd and plug.port != HOST_PORT else []
            steps.append(["add-port", bridge, plug.interface, f"qos=@{bridge}"])
            steps.append(["set", "Interface", plug.interface, f"ofport_request={plug.port}", *watch])
        return steps

    def connect(self, nodes: Iterable[str], *targets: str) -> None:
        """Points switches at controllers, by default the lab's. A switch's first controller empties its tables."""
        steps = []
        for bridge in map(self.bridge, nodes):
            ids = {f"@{bridge}c{n}": target for n, target in enumerate(targets or [f"tcp:{CONTROLLER}"])}
            steps += [
                [f"--id={id}", "create", "Controller", f'target="{to}"', "max_backoff=1000"] for id, to in ids.items()
            ]
            steps.append(["set", "Bridge", bridge, f"controller={','.join(ids)}"])
        self.vsctl(steps)

    def disconnect(self, node: str) -> None:
        """As if it lost power, the switch also forgets its rules."""
        self.vsctl([["del-controller", self.bridge(node)]])
