"""Real slices through the whole loop, on the virtual clock."""

from decimal import Decimal

import pytest

from cmape.apps.billing.meter import METER
from cmape.apps.slicing.terms import Terms
from cmape.errors import InputError
from cmape.knowledge.backup import backup, restore
from cmape.knowledge.errors import Unavailable
from cmape.knowledge.store import KnowledgeBase
from tests.rig import Rig

NETWORK = {
    "uses": ["billing"],
    "topology": {"links": [{"between": ["Core", "Edge"], "capacity": "10G"}]},
    "nodes": [{"name": "Core", "tier": "core"}, {"name": "Edge", "tier": "edge"}],
    "full_poll_every": "10m",
}
HOUR = 3600


def config(retention="30d", **objects):
    return {"objects": objects, "reconcile_every": "10m", "retention": retention}


def hourly(**more):
    return {"standard": {"period": "1h", "sample": "10m", **more}}


@pytest.fixture
def start(tmp_path):
    rigs = []

    def make(config=config(), url="sqlite://", **scenario):  # noqa: B008
        rigs.append(Rig(tmp_path, NETWORK | scenario, config=config, url=url))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.knowledge.close()


def admit(rig, name="cam", duration=600.0, tenant="acme", **more):
    """An eMBB slice, whose list price is 78.75 and whose one flow carries 100 Mbit/s."""
    rig.ask(lambda loop: loop.facts.create("Slice", name, {"tenant": tenant, "sst": 1, "duration": duration, **more}))
    return rig


def write(rig, type, name, attribute, value):
    rig.ask(lambda loop: loop.facts[type][attribute].write(loop.facts[type].id(name), value))


def lines(knowledge, period="1970-01", tenant="acme"):
    found = [line for entry in knowledge.usage(tenant, period) for line in entry["lines"]]
    return [(line["item"], line["quantity"], line["price"], line["amount"]) for line in found]


def owed(rig):
    return {each["tenant"]: each["total"] for each in rig.loop.facts.cache[METER].statement(None).headings(None)}


TEN_MINUTES = [("reservation", "10", "78.75", "787.50"), ("traffic", "16.666667", "1", "16.67")]


def test_a_slice_pays_its_price_for_the_minutes_it_was_held_and_its_tariff_for_the_traffic(start):
    rig = admit(admit(start().run(7.1234)), "offer", 90.0, "globex", price=100.1).run(300)
    assert lines(rig.knowledge) == []
    assert owed(rig) == {"acme": "392.54", "globex": "152.65"}
    assert lines(rig.run(700).knowledge) == TEN_MINUTES


def test_a_refused_slice_and_one_whose_admission_was_undone_pay_nothing(start):
    faults = [{"kind": "refused-step", "action": "connect", "delay": "5s", "from": "10s"}]
    rig = admit(admit(start(faults=faults), "cheap", price=1.0).run(20)).run(700)
    assert "undone" in {change.status for change in rig.changes()}
    assert owed(rig) == {}


def test_a_new_price_counts_from_its_amendment_and_a_release_ends_the_bill(start):
    rig = admit(start()).run(120)
    write(rig, "Slice", "cam", "wanted", Terms(1200.0, 200.0))
    write(rig.run(900), "Slice", "cam", "expires", 900.0)
    assert lines(rig.run(2000).knowledge) == [
        ("reservation", "2", "78.75", "157.50"),
        ("reservation", "13", "200", "2600.00"),
        ("traffic", "25", "1", "25.00"),
    ]


def test_traffic_is_what_was_delivered(start):
    rig = admit(start(events=[{"at": "1m", "link": "Core-Edge", "set": {"up": False}, "lasting": "4m"}])).run(700)
    assert lines(rig.knowledge)[1] == ("traffic", "10", "1", "10.00")


def test_the_last_rate_of_a_flow_does_not_stand_while_its_switch_is_silent(start):
    rig = admit(start(faults=[{"kind": "silent-object", "at": "1m", "node": "Edge", "lasting": "4m"}])).run(700)
    assert lines(rig.knowledge)[1] == ("traffic", "10", "1", "10.00")


def test_usage_is_counted_once_whenever_the_daemon_crashes(start, database_url):
    rig = start(url=database_url, faults=[{"kind": "slow-step", "delay": "0.001s"}])
    admit(rig).restart()
    for time in (0.0005, 0.0015, 100, 590, 600.0005):
        rig.run(time).restart(after=5 * (time in (100, 590)))
    (reservation, traffic) = lines(rig.run(700).restart().run(800).knowledge)
    assert (reservation, traffic[3]) == (TEN_MINUTES[0], "16.67")


def test_a_commit_whose_answer_was_lost_bills_nothing_twice(start, monkeypatch):
    rig = admit(start(config(Billing=hourly())))
    save, lost = rig.knowledge.save, []

    def save_and_fail_once(batch):
        save(batch)
        if (batch.usage or batch.invoices) and batch not in lost:
            lost.append(batch)
            raise Unavailable("the answer was lost")

    monkeypatch.setattr(rig.knowledge, "save", save_and_fail_once)
    assert [each["total"] for each in rig.run(HOUR + 10).knowledge.invoices()] == ["804.17"]
    assert len(lost) == 2
    assert lines(rig.knowledge, "1970-01-01T00:00:00Z") == TEN_MINUTES


def test_through_a_long_stop_the_reservation_runs_on_and_unmeasured_traffic_does_not(start):
    rig = admit(start(config(Billing=hourly())), duration=3.5 * HOUR).run(1800)
    totals = [each["total"] for each in rig.restart(after=10 * HOUR).run(12 * HOUR).knowledge.invoices()]
    # 45 minutes of traffic, and then none.
    assert totals[::-1] == ["4800.00", "4725.00", "4725.00", "2362.50"]


def test_traffic_is_not_charged_through_a_long_outage_of_the_database_either(start, monkeypatch):
    def fail(batch):
        raise Unavailable("away")

    rig = admit(start(), duration=3 * HOUR).run(600)
    with monkeypatch.context() as patch:
        patch.setattr(rig.knowledge, "save", fail)
        rig.loop.ledger.act("operator", "anything")
        rig.loop.cycle(600)
        rig.simulation.now = 2 * HOUR
    rig.simulation.wake()
    # Ten minutes before it, 15 into it, and an hour after it.
    assert [line[1] for line in lines(rig.run(4 * HOUR).knowledge)] == ["180", "141.666667"]


def test_a_release_that_a_crash_interrupts_ends_the_bill_however_long_the_stop(start):
    slow = [{"kind": "slow-step", "delay": "5s", "from": "1m"}]
    rig = admit(start(config(Billing=hourly()), faults=slow), duration=100 * HOUR).run(600)
    write(rig, "Slice", "cam", "expires", 600.0)
    assert [each["total"] for each in rig.restart(after=5 * HOUR).run(7 * HOUR).knowledge.invoices()] == ["804.17"]


def test_a_duration_that_is_amended_into_the_past_refunds_nothing(start):
    rig = admit(start(), duration=HOUR).run(600)
    write(rig, "Slice", "cam", "wanted", Terms(1.0, None))
    assert lines(rig.run(700).knowledge) == TEN_MINUTES


def test_a_slice_whose_pre_emption_is_undone_pays_on_but_for_no_traffic_meanwhile(start):
    faults = [{"kind": "refused-step", "action": "admit", "delay": "20s", "from": "1m"}]
    nodes = [{"name": "Core", "tier": "core", "cpu": 20}, {"name": "Edge", "tier": "edge"}]
    rig = start(config(Pricing={"learned": {"preempt_priority": 1}}), faults=faults, nodes=nodes)
    admit(admit(rig).run(120), "urgent", 60.0, "globex", priority=1, price=1000.0).run(700)
    assert ("undone", "evict") in [each[1:3] for each in rig.story()]
    reservation, traffic = lines(rig.knowledge)
    assert (reservation, list(owed(rig))) == (TEN_MINUTES[0], ["acme"])
    assert 14 < float(traffic[1]) <= (600 - 20) / 36


@pytest.mark.parametrize("successor", [False, True])
def test_a_slice_that_went_while_billing_was_off_pays_for_no_more_than_was_seen(start, successor):
    rig = admit(start(), duration=100 * HOUR).run(600)
    rig.restart(clean=True, same_network=False, scenario=NETWORK | {"uses": ["slicing"]})
    write(rig, "Slice", "cam", "expires", 600.0)
    rig.run(700).ask(lambda loop: loop.facts.delete("Slice", loop.facts["Slice"].id("cam")))
    if successor:
        admit(rig, duration=100 * HOUR, tenant="globex")
    rig.run(HOUR).restart(clean=True, same_network=False, scenario=NETWORK).run(HOUR + 600)
    assert owed(rig) == dict.fromkeys(["acme", "globex"][: 1 + successor], "804.17")


def test_slices_from_before_billing_pay_from_its_start_also_in_shadow_mode_and_with_no_advice(start):
    rig = admit(start(uses=["slicing"]), duration=HOUR).run(HOUR - 600)
    idle = {"idle": "{for: {slice: Slice}, ensure: slice.sst > 0, by: release(slice)}"}
    shadow = config(Billing=hourly(sample="1m")) | {"mode": "shadow"}
    rig.restart(clean=True, same_network=False, scenario=NETWORK, config=shadow, intents=idle)
    assert [each["total"] for each in admit(rig, "undecided").run(3 * HOUR).knowledge.invoices()] == ["804.17"]


def test_a_closed_invoice_outlives_edits_its_slices_retention_and_a_backup(start, database_url, tmp_path):
    rig = admit(start(config("10m", Billing=hourly()), database_url), duration=1.5 * HOUR).run(HOUR + 60)
    [closed] = rig.knowledge.invoices()
    entries = rig.knowledge.usage("acme", closed["period"])
    assert Decimal(closed["total"]) == sum(Decimal(line["amount"]) for line in entries[0]["lines"]) == 4825

    dearer = config("10m", Billing=hourly(), TrafficTariff={"on-demand": {"price": 3}})
    admit(rig.restart(clean=True, config=dearer), "later", 60.0).run(1.9 * HOUR)
    rig.ask(lambda loop: loop.facts.delete("Slice", loop.facts["Slice"].id("cam")))
    rig.run(5 * HOUR)
    assert rig.changes() == []
    # The edit reached the slice that came after it, and not the period that had begun.
    second = lines(rig.knowledge, "1970-01-01T01:00:00Z")
    assert [line[1:3] for line in second if line[0] == "traffic"] == [("1.666667", "3"), ("50", "1")]

    backup(database_url, tmp_path / "backup.db")
    restore(tmp_path / "backup.db", url := f"sqlite:///{tmp_path / 'restored.db'}")
    restored = KnowledgeBase(url)
    assert restored.invoices()[1] == closed
    assert restored.usage("acme", closed["period"]) == entries
    restored.close()


def test_a_name_that_is_used_again_is_billed_again(start):
    rig = admit(start()).run(700)
    rig.ask(lambda loop: loop.facts.delete("Slice", loop.facts["Slice"].id("cam")))
    assert lines(admit(rig).run(1400).knowledge) == TEN_MINUTES * 2


def test_another_currency_closes_the_open_period_first(start):
    rig = admit(start()).run(300).restart(config=config(Billing={"standard": {"currency": "JPY", "decimals": 0}}))
    [closed] = rig.run(700).knowledge.invoices()
    assert (closed["period"], closed["currency"], closed["total"]) == ("1970-01", "credits", "402.08")
    assert owed(rig) == {"acme": "402"}


def test_advice_is_followed_only_where_the_contract_says_so_and_teaches_the_learner_either_way(start):
    contracts = {"acme": {"follow_advice": True}, "acme/fixed": {"tariff": "burstable"}}
    rig = start(config(Billing=hourly(), Contract=contracts))
    for name, tenant in (("cam", "acme"), ("fixed", "acme"), ("other", "globex")):
        admit(rig, name, 3 * HOUR, tenant)
    rig.run(2 * HOUR + 1)
    entries = [entry for tenant in ("acme", "globex") for entry in rig.knowledge.usage(tenant, "1970-01-01T01:00:00Z")]
    assert [(*entry["advice"][0].values(), entry["lines"][1]["amount"]) for entry in entries] == [
        ("cam", "commit-100", "commit-100", "60.00"),
        ("fixed", "burstable", "commit-100", "75.00"),
        ("other", "on-demand", "commit-100", "100.00"),
    ]
    assert [each.reward for news in rig.news for each in news.experience] == pytest.approx([0.4] * 6)
    assert not rig.run(4 * HOUR).loop.facts["Subscription"].members
    assert [
        key for key in rig.knowledge.load().memory if key.startswith(("reward/", "billing/usage", "billing/sa"))
    ] == []


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ({"TrafficTariff": {"gift": {"price": -1}}}, "TrafficTariff 'gift': its price must be from 0"),
        ({"Billing": {"standard": {"sample": "1s"}}}, "its sample in seconds must be from 267.84"),
        ({"Billing": {"second": {"tariff": "on-demand"}}}, "exactly one Billing object"),
        ({"Contract": {"acme": {"tariff": "comit-50"}}}, "commit-50"),
    ],
)
def test_terms_that_cannot_work_are_refused(start, objects, cause):
    with pytest.raises(InputError, match=cause):
        start(config(**objects))
