"""Many flows that are cut off at once share a change, and each still has its own fate."""

import pytest

from cmape.errors import InputError
from cmape.execute.sweeps import MOST_STEPS
from cmape.knowledge.errors import Unavailable
from cmape.language import codec
from tests.apps.networks import check_bookings, cut, delivered, edited, network, rows, ways
from tests.experiments.replay.incidents import replay
from tests.rig import DIALS, Rig, merged, wants

LINKS = "A-B:100:1 A-C:100:1 C-B:100:1 A-D:100:2 D-B:100:2"
NAMES = [f"f{n}" for n in range(12)]
FLOWS = " ".join(f"{name}:A-B:2:0" for name in NAMES)


def guarded(folder, spec):
    first = "apiVersion: cmape/v1\n"
    guard = f"{first}kind: Guard\nmetadata: {{name: own}}\nspec: {spec}\n---\n"
    return edited(folder, ("policies", "routing", first, guard + first))


def served(rig):
    return {name for name, rate in delivered(rig).items() if rate}


def test_flows_cut_off_together_share_one_change_that_each_finds_in_its_history(tmp_path):
    rig = Rig(tmp_path, network(LINKS, FLOWS, cut("A-B"))).run(5)
    (change,) = rig.changes(subject="f7")
    assert (rig.story(), rig.waves(change.id)) == ([(5, "done", *["place"] * 12)], [["place"] * 12])
    assert served(rig) == set(NAMES)


def test_they_go_home_together_as_far_as_there_is_room_to_spare(tmp_path):
    shrinks = {"at": 11, "link": "A-B", "set": {"capacity": "21M"}}
    rig = Rig(tmp_path, network(LINKS, FLOWS, cut("A-B", lasting=2), shrinks)).run(100)
    assert [len(change.subject) for change in rig.changes()] == [12, 8]
    assert sum(ways(rig, name) == {"AB": 1} for name in NAMES) == 8


def test_a_flow_that_is_protected_or_unreachable_keeps_no_other_down(tmp_path):
    config = guarded(tmp_path, "{for: {flow: Flow}, protect: \"flow.name == 'f3'\"}")
    scenario = network(LINKS + " B-E:100:1", FLOWS + " far:A-E:2:0", cut("A-B"), cut("B-E"))
    rig = Rig(tmp_path, scenario, config=config).run(5)
    assert served(rig) == set(NAMES) - {"f3"}
    assert [(change.status, len(change.subject)) for change in rig.changes()] == [("done", 11), ("refused", 1)]


@pytest.mark.parametrize(
    ("guard", "expected"),
    [
        ("{for: {flow: Flow}, never: \"flow.name == 'f3' and flow.connected\"}", 11),
        ("{for: {link: Link}, never: \"link.name == 'A-C' and link.booked_ab > 9M\"}", 4),
        ("{never: sum(flow.connected for flow in Flow) == 6}", 5),
        ("{at_most: {changes: 9, per: 1m}}", 9),
        ("{at_most: {objects: 10, per: 1m}}", 10),
        ("{for: {flow: Flow}, approve_when: \"flow.name == 'f3'\"}", 11),
        ("{freeze: 'true'}", 0),
    ],
)
def test_guards_bind_flows_together_as_they_bind_them_one_by_one(tmp_path, guard, expected):
    scenario = network("A-B:100:1 A-C:100:1 C-B:100:1", FLOWS, cut("A-B"))
    rig = Rig(tmp_path, scenario, config=guarded(tmp_path, guard)).run(6)
    assert len(served(rig)) == expected


def test_a_higher_priority_that_needs_a_plan_of_its_own_is_served_before_the_lower_take_the_room(tmp_path):
    links = "A-B:100:1 A-C:20:1 C-B:20:1 A-D:20:2 D-B:20:2"
    rig = Rig(tmp_path, network(links, FLOWS + " high:A-B:30:1", cut("A-B"))).run(5)
    assert (rig.changes()[0].subject, delivered(rig)["high"], sum(delivered(rig).values())) == (["high"], 30, 40)


@pytest.mark.parametrize("kind", ["refused-step", "lost-step", "partial-step"])
def test_steps_that_fail_are_taken_back_alone_and_tried_again(tmp_path, kind):
    fault = {"kind": kind, "chance": 0.3, "action": "place", "until": 5.5}
    rig = Rig(tmp_path, network(LINKS, FLOWS, cut("A-B"), faults=[fault])).run(5.9)
    change = rig.knowledge.change(1)
    done = {order.args[0] for order in change.waves[0].orders if order.result == "done"}
    assert 0 < len(done) < 12
    assert (change.status, served(rig)) == ("done", done)
    assert change.reason.endswith(f"{len(done)} of its 12 steps stay")
    assert {name for name in NAMES if rig.believed("Flow", name, "connected")} == done
    assert served(rig.run(10)) == set(NAMES)


def test_a_slow_step_does_not_hold_up_the_next_recovery_of_the_others(tmp_path):
    slow = {"kind": "slow-step", "chance": 0.2, "delay": "20s", "until": 5.5}
    rig = Rig(tmp_path, network(LINKS, FLOWS, cut("A-B"), cut("A-C", at=7), faults=[slow]))
    quick = served(rig.run(6))
    assert 0 < len(quick) < 12
    assert served(rig.run(7)) == quick
    assert served(rig.run(40)) == set(NAMES)


def test_the_change_can_be_undone_whole_and_its_flows_are_then_left_alone(tmp_path):
    rig = Rig(tmp_path, network(LINKS, FLOWS, objects={"Link": {"A-B": {"drain_from": 5}}})).run(6)
    change = rig.knowledge.change(2)
    assert len(change.subject) == 12
    rig.ask(lambda loop: loop.executor.undo(change, "operator"))
    rig.run(100)
    assert [change.status for change in rig.changes()] == ["done", "undone"]
    assert all(ways(rig, name) == {"AB": 1} for name in NAMES)


@pytest.mark.parametrize("cycles", [1, 2])
def test_a_crash_in_the_middle_finishes_the_change(tmp_path, cycles):
    slow = {"kind": "slow-step", "chance": 0.5, "delay": "3s"}
    rig = Rig(tmp_path, network(LINKS, FLOWS, cut("A-B"), faults=[slow])).run(4.9)
    for _ in range(cycles):
        rig.simulation.step()
    rig.restart().run(20)
    assert [change.status for change in rig.changes()] == ["done"]
    assert served(rig) == set(NAMES)
    assert not rig.loop.executor.journal.owners
    check_bookings(rig.loop.facts)


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ('table: "restorations(group)", action: plac', "did you mean 'place'"),
        ('table: "restorations(group)", action: throttle', r"records of \(Flow, rate\)"),
        ('table: "restorations(group)", action: set_weight', "takes a Flow first"),
    ],
)
def test_a_table_that_does_not_suit_its_action_is_refused(tmp_path, new, cause):
    config = edited(tmp_path, ("policies", "routing", 'table: "restorations(group)", action: place', new))
    with pytest.raises(InputError, match=cause):
        Rig(tmp_path, network(LINKS, FLOWS), config=config)


def test_flows_that_find_no_room_are_connected_under_limits_at_once_and_get_their_fair_share_later(tmp_path):
    rig = Rig(tmp_path, network("A-B:100:1 A-C:9:1 C-B:9:1", FLOWS, cut("A-B"))).run(5)
    assert [len(change.subject) for change in rig.changes()] == [12]
    assert sorted(delivered(rig).values()) == [0] * 7 + [1] + [2] * 4
    assert set(delivered(rig.run(60)).values()) == {0.75}


TURN_ALL = {"turn_all": {"methods": {"each": {"do": [{"for": {"dial": "Dial"}, "do": ["turn(dial, dial.wanted)"]}]}}}}
ALL_FOLLOW = {"ensure": "all(dial.value == dial.wanted for dial in Dial)", "by": "turn_all()", "independent": True}


def test_steps_that_never_apply_do_not_keep_a_long_plan_from_the_rest(tmp_path):
    names = [f"kept{n}" for n in range(MOST_STEPS)] + [f"free{n}" for n in range(MOST_STEPS + 5)]
    scenario = wants(*names)
    for name in names[:MOST_STEPS]:
        scenario["objects"]["Dial"][name] = {"note": "keep"}
    guard = {"for": {"dial": "Dial"}, "protect": "dial.note == 'keep'"}
    rig = Rig(tmp_path, scenario, merged(DIALS, {"tasks": TURN_ALL}), {"follow": ALL_FOLLOW}, {"keep": guard}).run(10.5)
    assert {name for name in names if rig.true("Dial", name, "value")} == set(names[MOST_STEPS:])
    assert [(each.status, each.reason) for each in rig.changes()] == [("done", "1000 of its 2005 steps were left out")]


@pytest.mark.parametrize("crashes", [1, 2])
def test_a_crash_just_after_a_large_wave_is_sent_forgets_none_of_its_writes(tmp_path, crashes):
    rig = Rig(tmp_path, network(LINKS, FLOWS, cut("A-B"))).run(4.9)
    rig.step_until(rig.changes)
    believed = codec.dump(rig.loop.facts)
    assert rig.knowledge.load().replayed
    for _ in range(crashes):
        assert codec.dump(rig.restart().loop.facts) == believed
    stored = rig.run(6).knowledge.load()
    assert (stored.objects, stored.replayed) == (codec.dump(rig.loop.facts), ())
    assert served(rig) == set(NAMES)


def test_an_object_that_a_large_wave_does_not_wait_for_is_stored_after_an_outage(tmp_path, monkeypatch):
    rig = Rig(tmp_path, network(LINKS, FLOWS, cut("A-B"))).run(4.9)
    save = rig.knowledge.save

    def unconfirmed(batch):
        save(batch)
        raise Unavailable("no answer")

    monkeypatch.setattr(rig.knowledge, "save", unconfirmed)
    assert not served(rig.run(6))
    monkeypatch.undo()
    stored = rig.run(8).knowledge.load()
    assert (stored.objects, stored.replayed) == (codec.dump(rig.loop.facts), ())
    assert served(rig) == set(NAMES)


@pytest.mark.parametrize(("mode", "status"), [("shadow", "shadowed"), ("approve", "proposed")])
@pytest.mark.parametrize("flows", [FLOWS, " ".join(f"m{n}:C-B:1.5:0" for n in range(64))], ids=["together", "solved"])
def test_no_large_change_runs_in_shadow_mode_or_before_it_is_approved(tmp_path, mode, status, flows):
    rig = Rig(tmp_path, network(LINKS, flows, cut("A-B")), config={"mode": mode})
    paths = {name: flow["paths"] for name, flow in rows(rig.simulation.backend.world, "Flow").items()}
    assert {change.status for change in rig.run(30).changes()} == {status}
    assert {name: flow["paths"] for name, flow in rows(rig.simulation.backend.world, "Flow").items()} == paths


# Each step reads what the one before it wrote, so it has a wave of its own, which takes a second.
IN_TURN = {"actions": {"turn": {"when": "sum(each.value for each in Dial) >= 0"}}}
FREEZE = {"night": {"freeze": "now >= 10.5 and now < 50"}}


def in_turn(folder, *steps, intent=ALL_FOLLOW, **more):
    """From 10 s on, one change turns the dials a, b, c and d to 1 by these steps, such as "a1"."""
    tasks = {"turn_all": {"methods": {"each": {"do": [f"turn(Dial['{dial}'], {to})" for dial, to in steps]}}}}
    scenario = wants(*"abcd", faults=[{"kind": "slow-step", "delay": "1s"}])
    return Rig(folder, scenario, merged(DIALS, IN_TURN, {"tasks": tasks}), {"follow": intent}, **more)


def dials(rig):
    return [rig.true("Dial", name, "value") for name in "abcd"]


@pytest.mark.parametrize(
    ("brake", "reason"),
    [("pause", "the loop is paused"), ("stop", "follow is stopped"), ("freeze", "the guard night has frozen changes")],
)
def test_a_pause_or_a_freeze_ends_a_large_change_after_its_wave_and_the_rest_is_planned_later(tmp_path, brake, reason):
    rig = in_turn(tmp_path, "a1", "b1", "c1", "d1", guards=FREEZE if brake == "freeze" else None).run(10.5)
    intent = "follow" if brake == "stop" else None
    if brake != "freeze":
        rig.ask(lambda loop: loop.executor.brakes.pause("ann", "", intent))
    assert dials(rig.run(49)) == [1, 0, 0, 0]
    first = rig.changes()[0]
    assert (first.status, first.reason) == ("done", f"{reason}, so 3 of its 4 steps were left out")
    assert not first.attempted
    rig.ask(lambda loop: loop.resume("ann", intent))
    assert dials(rig.run(120)) == [1, 1, 1, 1]
    rig.simulation.close()
    assert replay(rig)["same"]


@pytest.mark.parametrize("mode", ["auto", "approve"])
def test_a_pause_leaves_no_object_between_two_of_its_steps_even_across_a_crash(tmp_path, mode):
    rig = in_turn(tmp_path, "a9", "b1", "a1", "c1", "d1", config={"mode": mode}).run(10)
    if mode == "approve":
        rig.ask(lambda loop: loop.executor.proposals.approve(1, "ann"))
    rig.run(10.5).ask(lambda loop: loop.executor.brakes.pause("ann", ""))
    assert dials(rig.restart().run(49)) == [1, 1, 0, 0]
    assert not rig.loop.executor.journal.runs


def test_a_change_that_cannot_finish_an_object_in_a_freeze_is_taken_back(tmp_path):
    late = {"for": {"dial": "Dial"}, "never": "dial.name == 'a' and dial.value == 1 and now > 10.5"}
    rig = in_turn(tmp_path, "a9", "b1", "a1", "c1", "d1", guards=FREEZE | {"late": late}).run(49)
    assert (dials(rig), rig.changes()[0].status) == ([0, 0, 0, 0], "undone")


def test_a_change_that_a_freeze_cut_short_teaches_the_learner_nothing(tmp_path):
    learning = ALL_FOLLOW | {"strategy": "1P2L", "learn": {"reward": "sum(dial.value for dial in Dial)"}}
    rig = in_turn(tmp_path, "a1", "b1", "c1", "d1", intent=learning, guards=FREEZE).run(120)
    assert [each.reward for news in rig.news for each in news.experience] == [4]
