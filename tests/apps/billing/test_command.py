"""`cmape bill` and the API, on a real daemon."""

import csv
import io
from contextlib import nullcontext
from decimal import Decimal
from types import SimpleNamespace

from tests.cli.terminal import cmape
from tests.service.daemons import configure, daemons  # noqa: F401

NETWORK = {
    "topology": {"links": [{"between": ["Core", "Edge"], "capacity": "10G"}]},
    "nodes": [{"name": "Core", "tier": "core"}, {"name": "Edge", "tier": "edge"}],
}
FORMULA = '=HYPERLINK("x"),a/b; -1'


def test_a_daemon_with_no_set_up_bills_once_across_a_kill_and_keeps_closed_invoices(tmp_path, daemons):  # noqa: F811
    daemon = daemons(configure(tmp_path, NETWORK))

    def run(*args):
        return cmape(*args, "--state-dir", daemon.state)

    assert run("bill").out == "no invoices\n"
    assert "no invoice, since it has held no slice" in run("bill", "acme").err
    assert (
        run("slice", "admit", "cam", "--tenant", "acme", "--sst", "eMBB", "--for", "1.5s", "--price", 120).status == 0
    )
    assert run("slice", "admit", "@x", "--tenant", FORMULA, "--sst", "MIoT", "--for", "1h").status == 0
    daemon.kill()
    daemon.start().wait_for(lambda: daemon.get("slices/cam")["status"] == "released")

    opened = run("bill", "acme", "--json").json
    assert (opened["status"], opened["number"], opened["total"]) == ("open", None, "3.04")
    assert [(line["item"], line["amount"]) for line in opened["lines"]] == [
        ("reservation", "3.00"),
        ("traffic", "0.04"),
    ]
    assert run("bill", "acme").out.splitlines()[-1].split() == ["total", "3.04"]
    daemon.wait_for(lambda: daemon.metric("cmape_billing_open_amount") == 3.04)

    closed = run("bill", "--close", "--period", "open", "--json").json["items"]
    assert [(each["number"], each["tenant"]) for each in closed] == [(1, FORMULA), (2, "acme")]
    assert closed[1]["lines"] == opened["lines"]
    assert run("bill", "--close", "--period", opened["period"], "--json").json["items"] == closed
    assert run("bill", "--period", "last", "--json").json["items"] == closed
    assert run("bill", "acme", "--json").json == closed[1]
    assert [each["number"] for each in daemon.items("invoices", limit=1)] == [None, 2, 1]
    assert [line.split()[-3] for line in run("bill", "--list").out.splitlines()[1:]] == ["open", "closed", "closed"]

    rows = list(csv.DictReader(io.StringIO(run("bill", "--period", opened["period"], "--csv").out)))
    assert (rows[0]["tenant"], rows[0]["slice"]) == ("'" + FORMULA.replace(";", ";'"), "'@x")
    assert sum(Decimal(row["amount"]) for row in rows) == sum(Decimal(each["total"]) for each in closed)
    download = daemon.http.get("/api/v1/invoices/acme", params={"format": "csv"})
    assert list(csv.DictReader(io.StringIO(download.text))) == rows[1:]

    assert run("bill", "acme", "--period", "1999-01").status == 2
    assert "no invoice is for '1999-01'" in run("bill", "--close", "--period", "1999-01").err


def test_closing_for_more_tenants_than_a_page_holds_shows_no_earlier_period(monkeypatch):
    stored = [
        {"number": number, "tenant": tenant, "period": period}
        for number, tenant, period in [(3, "b", "2031-02"), (2, "a", "2031-02"), (1, "a", "2031-01")]
    ]

    def call(method, *path, period=None, **_):
        if method == "POST":
            return {"items": stored[:1], "next": "3"}
        return {"items": [each for each in stored[1:] if period in (None, each["period"])], "next": None}

    monkeypatch.setattr("cmape.cli.bill.daemon_at", lambda *_: nullcontext(SimpleNamespace(call=call)))
    assert cmape("bill", "--close", "--list", "--json").json["items"] == stored[:2]
