"""Small networks for the daemon's tests."""


def ring(capacity="10M", **more):
    """Four nodes, where `video` runs from A over B to C and has a longer way round by D."""
    delays = {"AB": "1ms", "BC": "1ms", "CD": "2ms", "DA": "2ms"}
    links = [
        {"name": "-".join(ends), "between": list(ends), "capacity": capacity, "delay": delay}
        for ends, delay in delays.items()
    ]
    return {"topology": {"links": links}, "flows": [{"name": "video", "from": "A", "to": "C", "rate": "2M"}], **more}


CUT = [{"at": "0.1s", "link": "A-B", "set": {"up": False}}]


def route(daemon, flow="video"):
    return [node for path in daemon.get(f"flows/{flow}")["paths"] for node in path["nodes"]]


def add_flow(daemon, name, **more):
    return daemon.post("flows", **{"name": name, "from": "B", "to": "C", "rate": "1k", **more})
