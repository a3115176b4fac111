import math
from random import Random
from types import SimpleNamespace

import pytest

from cmape.errors import InputError
from cmape.language import codec
from cmape.language.expressions.runtime import EvaluationError
from tests.language.texts import domain_of

DOMAIN = domain_of("""
types:
  Item: {n: int = 0, x: float = 0, on: bool = false, word: str = a, ns: "list[int]", next: Item | None, r: rate = 1G}
""")
SCOPE = DOMAIN.scope.with_params({"it": "Item"})
FORMS = {
    "I": "it.n; 0; 1; 2; 7; (I + I); (I - I); (I * I); (I // I); (-I); abs(I); len(L); sum(L); min(L); max(I, I); "
    "L[I]; (I if B else I); int(F); round(F); max(L, default=I); len(S); (B + I); sum(v > I for v in L); "
    "min(L, key=lambda k: -k)",
    "F": "it.x; 0.5; 2.0; (I / I); (F * F); (F - I); (F // F); float(I); abs(F); min(F, F); (F if B else I); (F ** 2)",
    "B": "it.on; True; False; (I < I); (F >= I); (I == I); (I <= I < I); (not B); (B and B); (B or B); (I in L); "
    "(I not in L); any(v > I for v in L); all(v != I for v in L); (S == S); (S < S); (S in S); (L == L); (not L)",
    "L": "it.ns; [I, I]; [1, 2, 3]; (L + L); sorted(L); sorted(L, reverse=B); [v * I for v in L if v != I]; L[I:]; "
    "L[:I]; [v + w for v in L for w in L]; (L if B else L)",
    "S": "it.word; 'a'; '10G'; (S + S); str(it.n); (S if B else S)",
}


def random_source(random, kind, depth):
    forms = FORMS[kind].split("; ")
    form = random.choice(forms if depth else forms[:3] if kind != "L" else forms[:3:2])
    pieces = zip(f" {form}", form, f"{form[1:]} ", strict=False)
    return "".join(
        random_source(random, letter, depth - 1)
        if letter in FORMS and not (before + after).strip("()[]:=-, ")
        else letter
        for before, letter, after in pieces
    )


def evaluate(text, count=1, **values):
    facts = DOMAIN.facts()
    ids = [facts.create("Item", f"i{i}", values) for i in range(count)]
    expression = SCOPE.expression(text)
    return codec.encode(facts, expression.type, expression.call(facts, ids[0]))


def test_expressions_have_the_values_and_failures_that_python_gives():
    random, failures = Random(1), 0
    for _ in range(1500):
        text = random_source(random, random.choice("IFBLS"), random.randrange(1, 4))
        ns = [random.randrange(-3, 4) for _ in range(random.randrange(4))]
        it = {"n": random.randrange(-5, 6), "x": random.uniform(-9, 9), "on": len(ns) > 1, "word": "ab"[: len(ns)]}
        try:
            expected = eval(text, {"it": SimpleNamespace(**it, ns=ns)})
        except (ArithmeticError, LookupError, ValueError):
            with pytest.raises(EvaluationError, match="cannot evaluate"):
                evaluate(text, **it, ns=tuple(ns))
            failures += 1
        else:
            assert evaluate(text, **it, ns=tuple(ns)) == expected, text
    assert 20 < failures < 500


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("10G == 10 Gbit/s == 10Gbps == 1e10", True),
        ("2 min + 30s", 150),
        ("80% * it.r", 8e8),
        ("1h30m / 1h", 1.5),
        ("1 if 50% > 0.4 else 2", 1),
        ("010", 10),
        ("it.next == None and not it.next and None in [it.next]", True),
        ("Item['i0'] == it and it == 'i0' and it in Item", True),
        ("it.name + str([it])", "i0[i0]"),
        ("100000000000000000000", 1e20),
        ("inf", str(math.inf)),
    ],
)
def test_quantities_and_objects_have_their_values(text, value):
    assert evaluate(text) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os')", "unknown function"),
        ("open('x')", "unknown function"),
        ("it.__class__", "unknown Item attribute"),
        ("it._exists", "unknown Item attribute"),
        ("it.word.upper()", "cannot be called"),
        ("it.word.startswith('a')", "To match text"),
        ("().__class__", "an object with the attribute"),
        ("F", "unknown name"),
        ("d[0]", "unknown name"),
        ("len", "unknown name"),
        ("(lambda: 1)()", "cannot be called"),
        ("(a := 1)", "not allowed"),
        ("f'{it}'", "not allowed"),
        ("{1: 2}", "not allowed"),
        ("[*it.ns]", "not allowed"),
        ("b'x'", "not allowed"),
        ("(yield)", "not allowed"),
        ("1); print(2", "cannot read"),
        ("[1 for it.n in it.ns]", "one plain name"),
        ("'a' * 3", "a number is needed"),
        ("1 << 3", "not allowed"),
        ("7 % it.n", "% only ever means percent"),
        ("it.r > 2s", "of type duration, where rate is needed"),
        ("it.word > 1", "of type int, where str is needed"),
        ("it.n < None", "of type None, where int is needed"),
        ("it.on && it.on", "write and, or, not"),
        ("'\\ud800'", "stands for no character"),
        ("old(it.n)", "no action or change here"),
        ("+".join("1" * 6000), "at most 10,000 characters"),
        ("-" * 5000 + "1", "nested at most 40 deep"),
        ("(" * 4000 + "1" + ")" * 4000, "cannot read"),
    ],
    ids=lambda text: text[:24],
)
def test_what_is_outside_the_language_is_refused_before_it_runs(text, cause):
    with pytest.raises(InputError, match=cause):
        SCOPE.expression(text)


def test_text_stays_text_in_the_generated_code():
    for text in ("'); exit(); ('", '"""', "\\", "{F}", "\n"):
        assert evaluate(f"{text!r} + it.word") == f"{text}a"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("9 ** 9 ** 9", "range error"),
        (" * ".join(["999999999"] * 4), "64 bits"),
        ("it.next.n", "it.next is None"),
        ("Item['nobody'].n", "unknown Item 'nobody'"),
        ("sum(len(Item[:]) for a in Item for b in Item)", "too many items"),
        ("len(str([row for row in [[Item for a in Item]] for b in Item]))", "too many items"),
        (f"sum(0 if True else max({', '.join(['a.n'] * 1500)}) for a in Item for b in Item)", "too many items"),
    ],
    ids=lambda text: text[:24],
)
def test_an_evaluation_ends_within_bounds(text, cause):
    with pytest.raises(EvaluationError, match=cause):
        evaluate(text, count=1000)


def test_derived_attributes_cannot_multiply_the_work_or_exhaust_the_stack():
    def chain(length, formula):
        lines = [f"    a{i}: {{type: int, derived: {formula.format(f'self.a{i - 1}')}}}" for i in range(1, length)]
        return "\n".join(["types:", "  T:", "    a0: int = 1", *lines, "objects: {T: {t: {}}}"])

    with pytest.raises(InputError, match="has over 20,000 parts"):
        domain_of(chain(40, "{0} + {0}"))
    domain = domain_of(chain(1200, "{0}"))
    with pytest.raises(EvaluationError, match="nested too deep"):
        domain.scope.expression("T['t'].a1199").call(domain.facts())


def item_after(assignment):
    domain = domain_of(f"""
    types:
      Item: {{word: str = a, next: Item | None}}
    actions:
      change: {{params: {{it: Item}}, set: {{{assignment}}}}}
    """)
    facts = domain.facts()
    first, _ = facts.create("Item", "first"), facts.create("Item", "A-B")
    domain.actions["change"].effect.apply(facts, first)
    return domain.scope.expression("[Item['first'].word] + [i.next.name for i in Item if i.next]").call(facts)


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ('it.next: "A-B"', ("a", "A-B")),
        ('it.next: "it"', ("a", "first")),
        ('it.next: "[i for i in Item][1]"', ("a", "A-B")),
        ("it.word: \"sorted(['c', 'b'])[0]\"", ("b",)),
    ],
)
def test_a_quoted_value_is_a_name_only_if_it_is_no_expression(assignment, expected):
    assert item_after(assignment) == expected


@pytest.mark.parametrize("assignment", ["it.word: degraded", "it.next: first"])
def test_a_bare_word_where_text_or_an_object_is_wanted_is_told_to_take_quotes(assignment):
    with pytest.raises(InputError, match="quote it if it is text or an object's name"):
        item_after(assignment)
