"""The three parsers, each followed as far as a command follows it: compiled, and run or planned."""

import re
import tempfile
from pathlib import Path
from zlib import crc32

from cmape import checking
from cmape.language import codec
from cmape.language.documents.files import documents_in
from cmape.language.documents.text import Source
from cmape.plan.htn.search import Query
from cmape.plan.htn.why import explain
from tests.fuzz.mutation import Target
from tests.language.hddl.test_planning import LAMPS, PICK, YARD
from tests.language.hddl.texts import ROADS, loaded, trip
from tests.language.texts import domain_of

EXAMPLES = Path(__file__).parents[2] / "examples"
PROBLEM = "\n;problem\n"


def hddl():
    def run(text):
        domain, _, problem = text.partition(PROBLEM)
        explain(*loaded(domain, problem), (), Query(), 0.05, plans=True)

    conditions = [
        ":constraints (and (sortof ?it - cargo) (not (= ?it depot)))",
        ":precondition (forall (?s - spot) (imply (near ?it ?s) (marked ?it)))",
        ":precondition (or (exists (?s - (either spot crate)) (near ?it ?s)) (= ?it ?x))",
    ]
    lamps = """(define (problem two) (:domain lamps) (:objects a b)
  (:htn :parameters (?z) :subtasks (and (one (light a)) (two (tidy ?z))) :ordering (and (< one two)))
  (:init (cut a)) (:goal (and (lit a) (not (lit b)))))"""
    seeds = [
        ROADS + PROBLEM + trip(["ab", "bc", "ca", "cd"], "(reach v d) (reach v d)"),
        LAMPS + PROBLEM + lamps,
        *(PICK % ("?x ?y - object ?it - vehicle", "(pick ?x ?y)", each) + PROBLEM + YARD for each in conditions),
    ]
    words = """( ) () - ?x ? : and or not forall exists when imply either = < object sortof increase :types :constants
    :parameters :task :method :action :effect :precondition :ordering :constraints :tasks :subtasks :ordered-tasks
    :htn :init :goal :requirements :functions :derived :metric (and) (or) (not) (either) define domain problem"""
    return Target(run, seeds, [*words.split(), "(forall (?q) (not (lit ?q)))", "(when (lit ?x) (cut ?x))"])


def expressions():
    domain = domain_of("""
    types:
      Item:
        {n: int = 3, x: float = 0.5, on: bool = true, word: str = a, ns: "list[int] = [1, 2]", next: Item | None,
         r: rate = 1G, d: duration = 5s, kin: "list[Item]", twice: {type: int, derived: 2 * self.n}}
    objects:
      Item: {a: {next: b, kin: [a, b]}, b: {n: 0}, c: {n: -9223372036854775807, x: 1e308}}
    """)
    scope, facts = domain.scope.with_params({"it": "Item"}), domain.facts()

    def run(text):
        expression = scope.expression(text)
        for id in range(3):
            codec.show(codec.encode(facts, expression.type, expression.call(facts, id)))

    seeds = """it.n + 2 * it.twice - it.n // 2
    it.r * 80% < 10 Gbit/s and not it.on or it.d >= 1h30m
    sum(o.n for o in Item if o.next == it) / len(Item)
    min([o.x ** 2 for o in it.kin], default=inf)
    sorted(Item, key=lambda o: -o.n, reverse=true)[0:2]
    max(Item, key=lambda o: o.word).name + str(it.ns)
    it.next.word if it.next else 'none'
    Item["a"] in it.kin and it.next is not None and it != 'b'
    all(0 <= v < w for v in it.ns for w in it.ns + [7]) or any(o.on for o in Item)
    round(abs(float(it.n) - it.x)) + int(it.x)
    age(it) > 30s and now - it.last_seen < 2 min
    [[o, it] for o in Item][-1][it.n:]"""
    words = """+ - * / // ** % == != < in is not and or if else for lambda : , . ( ) [ ] { } = := @ ~ None true
    [] () ... old(it.n) it Item self now len sum min sorted str key= default= __class__ f'{it}' b'a' 1j 10G 5s 80%
    await yield *it"""
    return Target(run, [line.strip() for line in seeds.splitlines()], words.split())


def documents():
    """Each seed is one file that stands alone, so that a mutant reaches the compiler and the apps."""

    def run(text):
        source = Source("fuzzed.yaml", text)
        documents_in(source)
        # The rest takes ten times as long.
        if crc32(text.encode()) % 4 and text not in seeds:
            return
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, source.path)).write_text(text)
            if errors := checking.check([file]).errors:
                raise errors[0]

    def together(*names):
        return "---\n".join((EXAMPLES / name).read_text() for name in names)

    seeds = [
        together("placement/domain.yaml", "placement/problem.yaml"),
        together("services/domain.yaml", "services/policy.yaml", "services/scenario.yaml"),
        together("ring/scenario.yaml"),
        together("services/domain.yaml", "services/scenario.yaml")
        + """---
apiVersion: cmape/v1
kind: Config
metadata: {name: alone, labels: &labels {a: b}, annotations: {<<: *labels}}
spec:
  mode: auto
  backend: {type: simulated, scenario: fuzzed.yaml}
  domains: [fuzzed.yaml]
  policies: []
  listen: 127.0.0.1:9464
  breaker: {failures: 3, within: 1h}
  api: {tokens: {ops: {env: TOKEN, access: write}}}
""",
    ]
    words = """: - --- ... [ ] { } [] {} , &a *a <<: ? | > ~ null None true NO !!str ! %YAML 10G 5s 80% for: wait:
    do: else: uses: params: when: set: create: delete: undo: goal: choose: where: derived:
    kind: list[Server] bool int Guard"""
    return Target(run, [re.sub(r"(?m)(^| +)#.*", "", seed) for seed in seeds], words.split())


TARGETS = {"hddl": hddl, "expressions": expressions, "documents": documents}
