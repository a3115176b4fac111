"""HDDL from text."""

from cmape.language.documents.text import Source
from cmape.language.hddl.files import load
from cmape.plan.htn.search import Query, search

ROADS = """(define (domain roads)
  (:types town van)
  (:predicates (at ?v - van ?t - town) (road ?a ?b - town))
  (:task reach :parameters (?v - van ?t - town))
  (:method via :parameters (?v - van ?near ?t - town) :task (reach ?v ?t)
    :ordered-subtasks (and (reach ?v ?near) (drive ?v ?near ?t)))
  (:method there :parameters (?v - van ?t - town) :task (reach ?v ?t)
    :precondition (at ?v ?t))
  (:action drive :parameters (?v - van ?a ?b - town)
    :precondition (and (at ?v ?a) (road ?a ?b))
    :effect (and (not (at ?v ?a)) (at ?v ?b))))
"""


def trip(roads, tasks, towns="a b c d e"):
    init = " ".join(f"(road {a} {b})" for a, b in roads)
    return f"""(define (problem trip) (:domain roads) (:objects {towns} - town v - van)
  (:htn :ordered-subtasks (and {tasks}))
  (:init (at v {towns.split()[0]}) {init}))
"""


def loaded(domain, problem):
    return load(Source("domain.hddl", domain), Source("problem.hddl", problem))


def solve(domain, problem, seconds=60, **query):
    return search(*loaded(domain, problem), (), Query(**query), seconds)


def steps(result):
    return [" ".join([step.action, *step.args]) for step in result.plans[0].steps]
