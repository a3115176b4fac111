import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import pytest

from cmape.plan.htn.search import Query, search
from tests.language.hddl.texts import ROADS, loaded, solve, steps, trip

PICK = """(define (domain pick)
  (:types truck - vehicle truck crate - cargo spot)
  (:constants depot - spot)
  (:predicates (marked ?x) (near ?x ?y))
  (:task pick :parameters (?x ?y))
  (:method one :parameters (%s) :task %s %s :subtasks (note ?it))
  (:action note :parameters (?x)))"""
YARD = """(define (problem yard) (:domain pick) (:objects car - vehicle lorry - truck box - crate dock - spot)
  (:htn :subtasks (pick depot depot))
  (:init (marked car) (marked box) (near car car) (near car dock) (near box dock) (near box depot)))"""
COUNT = """(define (domain count)
  (:predicates (now ?n) (next ?n ?m) (last ?n))
  (:task count)
  (:method more :parameters (?n ?m) :task (count) :ordered-subtasks (and (tick ?n ?m) (count)))
  (:method done :parameters (?n) :task (count) :precondition (and (now ?n) (last ?n)))
  (:action tick :parameters (?n ?m)
    :precondition (and (now ?n) (next ?n ?m)) :effect (and (not (now ?n)) (now ?m))))"""
LAMPS = """(define (domain lamps)
  (:predicates (lit ?x) (cut ?x))
  (:task light :parameters (?x))
  (:task tidy :parameters (?x))
  (:method on :parameters (?x) :task (light ?x) :subtasks (switch ?x))
  (:method rashly :parameters (?x ?y) :task (tidy ?x) :subtasks (smash ?y))
  (:action switch :parameters (?x) :effect (lit ?x))
  (:action smash :parameters (?x) :precondition (not (cut ?x)) :effect (and (cut ?x) (not (lit ?x)))))"""


@pytest.mark.parametrize(
    ("type", "more", "expected"),
    [
        ("vehicle", "", "car lorry"),
        ("cargo", "", "box lorry"),
        ("(either crate spot)", "", "box depot dock"),
        ("object", ":constraints (and (sortof ?it - cargo) (not (sortof ?it - truck)))", "box"),
        ("spot", ":constraints (not (= ?it depot))", "dock"),
        ("object", ":precondition (= ?x ?it)", "depot"),
        ("object", ":precondition (near ?it ?it)", "car"),
        ("object", ":precondition (forall (?s - spot) (near ?it ?s))", "box"),
        ("object", ":precondition (exists (?s - spot) (near ?it ?s))", "box car"),
        ("object", ":precondition (or (near ?it depot) (= ?it depot))", "box depot"),
        ("cargo", ":precondition (not (imply (marked ?it) (near ?it ?it)))", "box"),
        ("vehicle", ":precondition (forall (?it - crate) (marked ?it))", "car lorry"),
    ],
)
def test_a_variable_takes_just_the_objects_that_its_type_and_conditions_allow(type, more, expected):
    result = solve(PICK % (f"?x ?y - object ?it - {type}", "(pick ?x ?y)", more), YARD, top=9)
    assert sorted(plan.steps[0].args[0] for plan in result.plans) == expected.split()


@pytest.mark.parametrize(
    ("params", "task", "status"),
    [
        ("?it", "(pick ?it ?it)", "found"),
        ("?it", "(pick depot ?it)", "found"),
        ("?x - truck ?it", "(pick ?x ?it)", "none"),
    ],
)
def test_a_methods_task_may_repeat_a_variable_name_a_constant_or_narrow_a_type(params, task, status):
    assert solve(PICK % (params, task, ""), YARD).status == status
    assert solve(PICK % (params, task, ""), YARD.replace("pick depot", "pick dock")).status == "none"


def test_the_problems_parameters_are_chosen_to_meet_its_constraints_and_goal():
    problem = trip(["ab", "ac", "cd", "bd"], "(reach v ?x) (reach v ?y)")
    problem = problem.replace("(:htn", "(:htn :parameters (?x ?y - town) :constraints (not (= ?x ?y))")
    problem = problem.replace("(:init", "(:goal (and (at v d) (not (at v a)))) (:init")
    result = solve(ROADS, problem, top=9)
    assert {plan.steps[0].args[2] for plan in result.plans} == {"b", "c"}


def test_left_recursion_crosses_a_grid_and_proves_that_an_island_is_out_of_reach():
    cells = list(product(range(12), repeat=2))
    roads = [(f"t{x}_{y}", f"t{u}_{v}") for (x, y), (u, v) in product(cells, cells) if abs(x - u) + abs(y - v) == 1]
    towns = " ".join(f"t{x}_{y}" for x, y in cells)
    assert steps(solve(ROADS, trip(roads, "(reach v t11_11)", towns), budget=5_000))[-1].endswith("t11_11")
    assert solve(ROADS, trip(roads, "(reach v t5_5)", f"island {towns}"), budget=50_000).status == "none"


def test_the_best_plan_is_proved_through_left_recursion():
    result = solve(ROADS, trip(["ab", "bc", "cd", "de", "ba", "cb", "dc", "be"], "(reach v e)"), top=1)
    assert (result.status, result.bound, steps(result)) == ("optimal", 2, ["drive v a b", "drive v b e"])


def test_a_goal_that_no_later_task_can_restore_is_never_undone():
    lamps = [f"l{i}" for i in range(40)]
    tasks = " ".join(f"(light {each}) (tidy {each})" for each in lamps[:20])
    goal = " ".join(f"(lit {each})" for each in lamps[:20])
    problem = f"(:objects {' '.join(lamps)}) (:htn :ordered-subtasks (and {tasks})) (:goal (and {goal}))"
    assert solve(LAMPS, f"(define (problem p) {problem})", budget=2_000).status == "found"


def counting(length):
    names = [f"n{i}" for i in range(length + 1)]
    chain = " ".join(f"(next {a} {b})" for a, b in pairwise(names))
    init = f"(:init (now n0) (last {names[-1]}) {chain})"
    return f"(define (problem p) (:objects {' '.join(names)}) (:htn :subtasks (count)) {init})"


def test_a_long_plan_needs_no_stack_and_memory_in_proportion_to_its_length():
    peaks = []
    for length in (sys.getrecursionlimit(), 8 * sys.getrecursionlimit()):
        atoms, body = loaded(COUNT, counting(length))
        tracemalloc.start()
        assert len(search(atoms, body, (), Query()).plans[0].steps) == length
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 10 * peaks[0]


def test_searches_in_parallel_threads_do_not_disturb_each_other():
    lengths = range(500, 508)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda length: solve(COUNT, counting(length)), lengths))
    assert [steps(each) for each in results] == [[f"tick n{i} n{i + 1}" for i in range(n)] for n in lengths]


def test_the_clock_ends_a_search_inside_a_long_join():
    domain = PICK % ("?x ?y ?it ?a ?b ?c", "(pick ?x ?y)", ":precondition (or (near ?a ?b) (near ?c ?it))")
    many = " ".join(f"o{i}" for i in range(1000))
    problem = f"(define (problem p) (:objects {many}) (:htn :subtasks (pick depot depot)))"
    assert solve(domain, problem, seconds=0.02).status == "timeout"


def test_a_step_that_deletes_and_adds_an_atom_is_avoided_but_not_forbidden():
    domain = ROADS.replace(
        "(:method there",
        """(:method hop :parameters (?v - van ?a ?t - town) :task (reach ?v ?t)
        :subtasks (drive ?v ?a ?t)) (:method there""",
    )
    assert steps(solve(domain, trip(["aa"], "(reach v a)"))) == []
    assert steps(solve(domain, trip(["aa", "ab"], "(drive v a a) (drive v a b)"))) == ["drive v a a", "drive v a b"]
