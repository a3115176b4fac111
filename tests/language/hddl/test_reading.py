import re
from itertools import pairwise
from random import Random

import pytest

from cmape.errors import InputError
from tests.language.hddl.texts import ROADS, loaded, solve, steps, trip

TRIP = trip(["ab", "bc"], "(reach v c)")
DRIVES = ["drive v a b", "drive v b c"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (":ordered-subtasks", ":subtasks", "6:37: unsupported HDDL: partial order; in via, no :ordering puts"),
        ("(at ?v ?b))", "(when (road ?b ?a) (at ?v ?b)))", r"11:36: unsupported HDDL: conditional effects \(when\)"),
        ("(at ?v ?b))", "(forall (?t - town) (at ?v ?t)))", r"11:36: unsupported HDDL: universal effects \(forall\)"),
        ("(at ?v ?b))", "(increase (fuel) 1))", r"11:36: unsupported HDDL: numeric effects \(increase\)"),
        ("(road ?a ?b))\n", "(= (fuel ?v) 1))\n", "10:38: unsupported HDDL: functions as arguments"),
        ("(:types", "(:functions (fuel)) (:types", r"2:4: unsupported HDDL: numeric fluents \(:functions\)"),
        ("(:types", "(:requirements :typing :durative-actions) (:types", "2:26: unsupported HDDL: time"),
        ("(:action", "(:durative-action", r"9:4: unsupported HDDL: time \(:durative-action\)"),
        ("(road ?a ?b))\n", "(raod ?a ?b))\n", "10:36: unknown predicate 'raod'; did you mean 'road'"),
        ("(road ?a ?b))\n", "(road ?a))\n", "10:35: road takes 2 arguments, not 1"),
        ("(road ?a ?b))\n", "(road ?a ?c))\n", r"10:44: unknown variable '\?c'"),
        ("?a ?b - town)\n", "?a ?b - twon)\n", "9:48: unknown type 'twon'; did you mean 'town'"),
        ("(drive ?v ?near", "(driv ?v ?near", "6:46: unknown task or action 'driv'; did you mean 'drive'"),
        (":effect", ":effects", "11:5: unknown or unsupported keyword ':effects'; did you mean ':effect'"),
        ("(:task reach", "(:task drive", "9:12: there is already a task or action drive"),
        ("(:types town van)", "(:types town van", r"1:1: this \( is never closed"),
        ("(:types town van)", "(:types town van))", r"11:47: this \) closes nothing"),
        ("(:types town van)", "(" * 50 + ")" * 50, "2:42: nested more than 40 deep"),
        ("roads", "ro\x1bads", "1:19: the control character"),
    ],
)
def test_a_faulty_domain_is_refused_by_name_and_line(old, new, message):
    assert old in ROADS
    with pytest.raises(InputError, match=f"^domain.hddl:{message}"):
        loaded(ROADS.replace(old, new, 1), TRIP)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(reach v c)", "(reach c v)", r"2:39: c is of type town, which \?v of reach does not take"),
        ("(at v a)", "(at w a)", "3:14: unknown object 'w'"),
        ("v - van", "v a - van", "1:69: a is already an object of type town"),
        ("(:init", "(:metric minimize (total-cost)) (:init", "3:4: unsupported HDDL: action costs"),
        ("(and (reach v c))", "(and (x (reach v c)) (y (reach v a))) :ordering (< y x)", "2:3: the :ordering .* cycle"),
        ("(:htn :ordered-subtasks (and (reach v c)))", "", "1:1: unsupported HDDL: a problem with no :htn"),
        ("(problem trip)", "(domain trip)", "1:9: a problem is needed, but this file holds a domain"),
    ],
)
def test_a_faulty_problem_is_refused_by_name_and_line(old, new, message):
    with pytest.raises(InputError, match=f"^problem.hddl:{message}"):
        loaded(ROADS, TRIP.replace(old, new, 1))


def test_case_comments_and_line_ends_change_nothing_but_the_spelling():
    domain = "; (a comment\r" + ROADS.upper().replace("\n", " ; more )\r\n")
    assert steps(solve(domain, TRIP)) == [step.replace("drive", "DRIVE") for step in DRIVES]


def test_an_ordering_may_be_given_in_any_order_and_either_notation():
    tasks = ":subtasks (and (z (reach v c)) (x (reach v a)) (y (reach v b))) :ordering (and (y < z) (< x y) (< x z))"
    assert steps(solve(ROADS, TRIP.replace(":ordered-subtasks (and (reach v c))", tasks))) == DRIVES


def test_names_that_look_like_python_stay_names():
    names = ["__import__", "v0", "F", "'\"\\", "{0}", "env.x=1#"]
    domain = ROADS.replace("?near", "?__class__.{}").replace("road ", "log[0] ").replace("drive", "exit")
    problem = trip(pairwise(names), f"(reach v {names[-1]})", " ".join(names))
    assert [step.split()[-1] for step in steps(solve(domain, problem.replace("road ", "log[0] ")))] == names[1:]


def test_a_mangled_file_gives_a_plan_or_a_clear_error():
    random, refused = Random(0), 0
    for _ in range(400):
        texts = [re.findall(r"[()]|[^\s()]+", text) for text in (ROADS, TRIP)]
        tokens = random.choice(texts)
        at = random.randrange(len(tokens))
        tokens[at : at + random.randint(0, 2)] = random.choice([[], ["()"], ["-"], [random.choice(tokens)]])
        try:
            solve(*map(" ".join, texts), budget=1000)
        except InputError as error:
            refused += error.place is not None
    assert 200 < refused < 400
