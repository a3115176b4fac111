import math

from cmape.language import codec
from cmape.language.writes import Write
from tests.backends.simulated.rig import DOMAIN, RING

DOWN = "events: [{at: 0s, for: {s: Service}, set: {healthy: false}, lasting: 100s}]\n"


def test_an_action_runs_on_the_world_and_its_outcome_comes_with_its_effects(rig):
    net = rig(DOWN).run(5)
    order = net.order("restart", "web")
    assert net.backend.due() == 5
    report = net.poll(5)
    assert (report.as_of, report.outcomes) == (5, [(order, "done", "")])
    assert report.observations == [(5, [Write("set", "Service", "web", {"healthy": True})])]


def test_an_action_whose_precondition_fails_on_the_world_is_refused(rig):
    net = rig("events: [{at: 0s, for: {s: Service}, set: {healthy: false, load: 3}}]").run(1)
    orders = [net.order("restart", "web"), net.order("restart", "gone")]
    net.run(1)
    assert [net.outcomes[order].result for order in orders] == ["failed", "failed"]
    assert not net.true("web", "healthy")


def test_desired_writes_of_orders_and_edits_are_not_reported_back(rig):
    net = rig("").run(1)
    net.scale("web", 3)
    net.backend.follow([Write("set", "Service", "db", {"replicas": 2})])
    assert net.run(2).heard == []
    assert (net.true("web", "replicas"), net.true("db", "replicas")) == (3, 2)


def test_what_is_measured_of_an_object_that_an_order_created_is_reported(rig):
    net = rig("", base=RING).run(1)
    row = {"source": "A", "target": "B", "rate": 1e6, "paths": net.known("video", "paths", "Flow")}
    net.order("restore_state", writes=[Write("create", "Flow", "new", row)])
    assert net.run(1).known("new", "delivered", "Flow") == 1e6
    assert net.history("paths") == []


def test_a_hidden_effect_sees_the_state_after_the_action_and_old_before_it(rig):
    net = rig("""
        hidden:
          - {action: scale, when: service.replicas > old(service.replicas), set: {replicas: old(service.replicas)}}
    """)
    net.scale("web", 5)
    net.scale("db", 0)
    assert net.run(1).history("replicas") == [(0, "web", 1)]
    assert net.agrees()


def test_a_hidden_effect_keeps_to_its_chance_and_window(rig):
    net = rig("hidden: [{action: restart, chance: 30%, from: 100s, until: 1100s, set: {load: 1}}]")
    for time in range(1200):
        net.run(time).order("restart", "web")
    times = [at for at, _ in net.run(1200).history("load", "web")]
    assert 250 < len(times) < 350
    assert 100 <= min(times) <= max(times) < 1100


def test_a_delayed_effect_outlives_a_restart(rig):
    net = rig("""
        hidden:
          - {action: open_ticket, delay: 30s, lasting: 5s, set: {load: old(service.tickets) + 10 * service.tickets}}
    """)
    net.order("open_ticket", "web")
    net.run(10).order("open_ticket", "web")
    net.run(20).restart()
    assert net.run(60).history("load", "web") == [(30, 20), (35, 0), (40, 21), (45, 0)]


def test_a_lasting_hidden_effect_gives_way_to_what_the_action_did(rig):
    net = rig(DOWN + "hidden: [{action: restart, set: {healthy: false}, lasting: 5s}]").run(1)
    net.order("restart", "web")
    assert net.run(200).history("healthy", "web") == [(0, False), (1, False), (6, True)]


def test_a_failure_that_a_remedy_did_not_mend_still_ends(rig):
    net = rig(DOWN + "hidden: [{action: restart, set: {healthy: false}}]").run(1)
    net.order("restart", "web")
    assert not net.run(99).known("web", "healthy")
    assert net.run(100).known("web", "healthy")


def test_the_world_survives_a_crash_of_the_loop_and_tells_again_what_was_not_stored(rig):
    net = rig("""
        events:
          - {at: 1s, create: {job: Job}, set: {size: 1}, lasting: 9s}
          - {at: 10s, create: {job: Job}, set: {size: 2}}
    """).run(5)
    order = net.order("open_ticket", "web")
    net.backend.poll(10)
    net.now = 20
    net.attach()
    assert net.backend.drift(net.facts) == []
    assert (net.backend.recall(order), net.backend.recall("never-sent")) == ("done", None)
    assert net.run(20).agrees()
    assert (list(net.facts["Job"].ids), net.known("web", "tickets")) == (["job-2"], 1)
    assert net.memory["named/job"] == 2


def test_attaching_again_takes_a_new_schema_and_finds_what_never_reached_the_world(rig):
    net = rig(DOWN).run(5)
    stored = codec.dump(net.facts)
    net.compile(DOMAIN.replace("  Service:\n", "  Service:\n    owner: str = nobody\n", 1))
    edits = [Write("set", "Service", "web", {"owner": "us"})]
    unsent = [Write("create", "Job", "j", {"size": 1}), Write("set", "Service", "db", {"zone": 7})]
    net.facts = net.domain.facts()
    codec.apply(net.facts, stored + edits + unsent)
    net.attach(edits)
    drift = net.run(5).backend.drift(net.facts)
    assert [write[:3] for write in drift] == [write[:3] for write in unsent]
    net.order("restore_state", writes=drift)
    assert net.run(100).agrees()
    assert net.true("web", "healthy")
    assert (net.backend.drift(net.facts), net.backend.due()) == ([], math.inf)


def test_declaring_changes_nothing_in_a_running_backend(rig):
    scenario = "events: [{every: 1s, create: {job: Job}, set: {size: 'integer(1, 99)'}}]"
    net = rig(scenario).run(5)
    net.backend.declare(net.domain, net.apps, net.domain.facts(), {})
    assert net.run(10).heard == rig(scenario).run(10).heard
