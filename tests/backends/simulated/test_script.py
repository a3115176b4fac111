import pytest

from cmape.backends.simulated.backend import create
from cmape.errors import InputError
from tests.backends.simulated.rig import RING

ALL = "for: {s: Service}"


@pytest.mark.parametrize(
    ("line", "at", "cause"),
    [
        (f"events: [{{{ALL}, set: {{load: 1}}}}]", "{for", "either `at` a time or `every`"),
        (f"events: [{{at: 1s, random: true, {ALL}, set: {{load: 1}}}}]", "{at", "go with `every`"),
        (f"events: [{{every: 0s, {ALL}, set: {{load: 1}}}}]", "0s", "at least"),
        (f"events: [{{every: 1s, from: 5s, until: 2s, {ALL}, set: {{load: 1}}}}]", "{every", "later than `from`"),
        (f"events: [{{at: 1s, {ALL}}}]", "{at", "does nothing"),
        (f"events: [{{at: 1s, {ALL}, set: {{helthy: false}}}}]", "helthy", "did you mean 'healthy'"),
        (f"events: [{{at: 1s, {ALL}, set: {{traffic: 5s}}}}]", "5s", "where rate is needed"),
        (f"events: [{{at: 1s, {ALL}, set: {{load: 1, s.load: 2}}}}]", "s.load", "set twice"),
        (f"events: [{{at: 1s, {ALL}, set: {{load: exponental(1)}}}}]", "exponental", "did you mean 'exponential'"),
        (f"events: [{{at: 1s, {ALL}, set: {{load: pick(3)}}}}]", "3)", "a list"),
        (f"events: [{{at: 1s, {ALL}, set: {{load: 1}}, lasting: 5 Mbit/s}}]", "5 Mbit", "where duration is needed"),
        (f"events: [{{at: 1s, {ALL}, delete: s, lasting: 5s}}]", "5s", "cannot bring back"),
        (f"events: [{{at: 1s, {ALL}, choose: {{j: Job}}, delete: s}}]", "{at", "not both"),
        ("events: [{at: 1s, delete: 'Service[\"wbe\"]'}]", '"wbe', "did you mean 'web'"),
        ("events: [{at: 1s, create: {job: Jbo}}]", "Jbo", "did you mean 'Job'"),
        ("events: [{at: 1s, create: {job: Job}}]", "job", "give it size"),
        ("events: [{at: 1s, link: A-B, set: {up: false}}]", "A-B", "no topology"),
        ("hidden: [{action: restrat, set: {load: 1}}]", "restrat", "did you mean 'restart'"),
        ("hidden: [{action: restart, chance: 120%, set: {load: 1}}]", "120%", "at most 1"),
        ("hidden: [{action: restart, when: old(service.lod), set: {load: 1}}]", "lod", "did you mean 'load'"),
        ("daily: {swing: 10%}", "{swing", "needs a topology"),
        ("faults: [{kind: refused-steps}]", "refused", "did you mean 'refused-step'"),
        ("faults: [{chance: 5%}]", "{chance", "a `kind`"),
        ("faults: [{kind: slow-step}]", "{kind", "needs a `delay`"),
        ("faults: [{kind: lost-step, action: scal}]", "scal", "did you mean 'scale'"),
        ("faults: [{kind: silent-object, at: 1s}]", "{kind", "what falls silent"),
        ("faults: [{kind: counters, attribute: Service.load}]", "Service", "an observed rate"),
    ],
)
def test_a_mistake_is_named_with_its_place(rig, line, at, cause):
    with pytest.raises(InputError) as caught:
        rig(line)
    assert cause in caught.value.cause
    assert caught.value.place[1:] == (6, line.index(at) + 3)


def test_a_misspelt_link_gets_the_nearest_name(rig):
    with pytest.raises(InputError, match=r"scenario.yaml:\d+:\d+: unknown link 'A_B'; did you mean 'A-B'"):
        rig("events: [{at: 1s, link: A_B, set: {up: false}}]", base=RING)


def test_only_a_scenario_with_a_topology_needs_routing(rig):
    assert (rig("").backend.uses, rig("", base=RING).backend.uses) == ([], ["routing"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"senario": "x"}, "did you mean 'scenario'"),
        ({"scenario": ["x"]}, "one file"),
        ({"scenario": "x"}, "cannot read"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        create(options, 0)
