import re

import pytest

from cmape import catalogue
from cmape.errors import InputError
from cmape.language import codec
from cmape.language.documents.files import documents_in, files_at
from cmape.language.documents.text import Source
from cmape.language.policy import compile_policy
from tests.language.texts import calls, document, domain_of, solve, text_of

PORTS = """
types:
  Port: {up: bool = true, label: str = new, speed: rate = 1G, lanes: int = 1, idle: duration = 0, peer: Port | None}
actions:
  shut:
    params: {port: Port}
    set: {port.up: off, port.label: "out of use"}
tasks:
  close:
    params: {port: Port}
    methods: {at_once: {do: shut(port)}}
"""
ODD_NAMES = ["NO", "on", "010", "1:2", "52:54:00:12:34:56", "1e3", "null", "A-B", "Zürich"]


def row(values):
    facts = domain_of(PORTS).facts(document("Problem", f"objects: {{Port: {{p: {values}}}}}\ntasks: []").spec.objects)
    return codec.row(facts, facts["Port"], 1)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_name_that_yaml_would_convert_stays_as_typed(name):
    problem = f"""
    objects:
      Port:
        {name}:
          label: {name}
    tasks: close("{name}")
    minimize: 5 if Port["{name}"].name == "{name}" else 0
    """
    (plan,) = solve(PORTS, problem).plans
    assert (calls(plan), plan.score) == ([("shut", name)], 5)
    assert row(f"{{label: {name} }}")["label"] == name


@pytest.mark.parametrize("name", ["NO", "on", "010", "1e3", "A-B", "Zürich"])
def test_a_problem_may_pass_an_object_by_its_bare_name(name):
    assert calls(solve(PORTS, f"objects: {{Port: {{{name}: }}}}\ntasks: close({name})").plans[0]) == [("shut", name)]


@pytest.mark.parametrize(
    ("attribute", "text", "value"),
    [
        *(("speed", text, 1e10) for text in ("10G", "10 Gbit/s", "10Gbps", "1e10", "'10 G'")),
        *(("up", text, False) for text in ("NO", "off", "False")),
        ("idle", "2 min", 120),
        ("lanes", "010", 10),
        ("peer", "~", None),
        ("peer", "p", "p"),
    ],
)
def test_a_value_gets_the_type_of_its_attribute(attribute, text, value):
    assert row(f"{{{attribute}: {text} }}")[attribute] == value


def test_an_effect_takes_yaml_words_for_truth_and_quoted_text():
    problem = "objects: {Port: {p: }}\ntasks: shut(p)\nminimize: not p.up and p.label == 'out of use'"
    assert solve(PORTS, problem).plans[0].score == 1


def test_effects_are_all_computed_from_the_state_before():
    domain = "types: {T: {a: int, b: int}}\nactions: {swap: {params: {t: T}, set: {t.a: t.b, t.b: old(t.a)}}}"
    assert (
        solve(domain, "objects: {T: {t: {a: 1, b: 2}}}\ntasks: swap(t)\nminimize: 10 * t.a + t.b").plans[0].score == 21
    )


def test_anchors_and_merge_keys_share_values():
    problem = """
    objects:
      Port:
        p: &wide {lanes: 4, speed: 100G}
        q: {<<: *wide, lanes: 8}
    tasks: []
    minimize: q.lanes * q.speed / p.speed
    """
    assert solve(PORTS, problem).plans[0].score == 8


def compile_all(text):
    documents = documents_in(Source("f.yaml", text))
    domain = catalogue.runbooks([each for each in documents if each.kind == "Domain"]).domain
    compile_policy(domain, documents)
    for each in documents:
        if each.kind == "Problem":
            domain.problem(each.spec)


# In each, ^ marks where the error must point.
MISTAKES = [
    ("Domain", "^actoins: {}", "unknown key 'actoins'; did you mean 'actions'"),
    ("Domain", "types: {T: {a: ^flaot}}", "unknown type 'flaot'; did you mean 'float'"),
    ("Domain", "types: {T: {a: int, ^a: int}}", "duplicate key 'a'"),
    ("Domain", "types: {T: {^my-key: int}}", "cannot name an attribute"),
    ("Domain", "types: {T: {a: ^int = many}}", "must be of type int"),
    ("Domain", "types: {T: {a: {type: int, derived: ^self.a}}}", "endless recursion in derived attributes"),
    ("Domain", "uses: [^routnig]", "unknown app or domain 'routnig'; did you mean 'routing'"),
    ("Domain", "actions: {a: {cost: ^-1}}", "never negative"),
    ("Domain", "actions: {a: {when: 1 < ^3 parsecs}}", "unknown unit 'parsecs'"),
    ("Domain", "actions: {a: {timeout: ^10G}}", "expected a duration"),
    ("Domain", "actions: {^wait: {}}", "a step of the language"),
    ("Domain", "actions: {^shut: {}}", "already defined in the domain ports"),
    ("Domain", "actions: {a: {params: {p: Port}, when: p.^upp}}", "did you mean 'up'"),
    ("Domain", "actions: {a: {params: {p: Port}, when: \"'é' == 'é' and p.^upp\"}}", "did you mean 'up'"),
    (
        "Domain",
        "actions:\n  a:\n    params: {p: Port}\n    when: >\n      p.up and\n      not ^q.up",
        "unknown name 'q'",
    ),
    ("Domain", "actions: {a: {params: {p: Port}, set: {p.lanes: ^0.5}}}", "of type float, where int is needed"),
    ("Domain", "tasks: {t: {methods: {m: {do: [^shut(a, b)]}}}}", "YAML split 'shut\\(a' at its commas"),
    ("Domain", "tasks: {t: {methods: {m: {do: ^shut()}}}}", "shut\\(port: Port\\) takes 1 argument, not 0"),
    ("Domain", "tasks: {t: {methods: {m: {do: ^shutt(p)}}}}", "did you mean 'shut'"),
    ("Domain", "tasks: {t: {methods: {m: {do: ^{wait: true}}}}}", "the key 'within' is missing"),
    ("Domain", "tasks: {t: {methods: {m: {choose: {x: ^[]}}}}}", "a list of known type"),
    ("Domain", "tasks: {t: {methods: {m: {choose: {x: [1, ^two]}}}}}", "unknown name 'two'"),
    ("Domain", "tasks: ^[a]", "must be a mapping"),
    ("Domain", "actions:\n  a:\n    when: ^!ready", "for a negation write `not`"),
    ("Domain", "actions:\n  a:\n    when: a^: b", "not valid YAML"),
    ("Domain", "actions:\n  a:\xa0b\n  c^: d", "no-break space"),
    ("Domain", "types: " + "[" * 62 + "^" + "[" * 100, "nested more than 64 deep"),
    ("Domain", "actions: {a: {cost: ^" + "1+" * 500_000 + "1}}", "at most 10,000 characters"),
    ("Problem", "objects: {Port: {p: {^lane: 2}}}\ntasks: []", "did you mean 'lanes'"),
    ("Problem", "objects: {Port: {p: {lanes: ^2.5}}}\ntasks: []", "not a whole number"),
    ("Problem", "objects: {Port: {p: {speed: ^10 GB}}}\ntasks: []", "a size, not a rate"),
    ("Problem", "objects: {Port: {port1: {peer: ^prot1}}}\ntasks: []", "did you mean 'port1'"),
    ("Problem", "objects: {Port: {port1: }}\ntasks: close(^prot1)", "did you mean 'port1'"),
    ("Problem", 'objects: {Port: {"a\\u^d800": }}\ntasks: []', "not valid YAML"),
    ("Intent", "for: {p: ^Prot}\nensure: p.up\nby: close(p)", "did you mean 'Port'"),
    ("Intent", "for: {p: Port}\nensure: ^p.lanes\nby: close(p)", "of type int, where bool is needed"),
    ("Guard", "intents: [^nobody]\nfreeze: true", "unknown intent 'nobody'"),
    ("Guard", "freeze: true\nduring: {zone: ^Europe/Pariss}", "did you mean 'Europe/Paris'"),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(("kind", "spec", "cause"), MISTAKES, ids=lambda text: text[:30])
def test_a_mistake_gets_its_cause_and_exact_place(kind, spec, cause, line_end):
    text = f"{text_of('Domain', PORTS, 'ports')}---\n{text_of(kind, spec)}"
    before = text[: text.index("^")].split("\n")
    with pytest.raises(InputError, match=f"^f.yaml:{len(before)}:{len(before[-1]) + 1}: .*{cause}"):
        compile_all(text.replace("^", "").replace("\n", line_end))


def test_an_alias_bomb_is_refused_before_it_is_expanded():
    levels = [f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]" for i in range(1, 30)]
    with pytest.raises(InputError, match=r"^f.yaml:\d:\d+: aliases expand to"):
        compile_all("\n".join(["a0: &a0 [x]", *levels]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_in_any_unicode_encoding(tmp_path, encoding):
    (tmp_path / "f.yaml").write_text(text_of("Domain", PORTS, "Zürich"), encoding)
    assert documents_in(Source.read(tmp_path / "f.yaml"))[0].name == "Zürich"


def test_a_missing_or_undecodable_file_is_named(tmp_path):
    with pytest.raises(InputError, match=re.escape(f"cannot read {tmp_path}/f.yaml: No such file")):
        Source.read(tmp_path / "f.yaml")
    (tmp_path / "f.yaml").write_bytes("a: b\nc: Zürich".encode("latin-1"))
    with pytest.raises(InputError, match=r"f\.yaml:2:1: this is not UTF-8"):
        Source.read(tmp_path / "f.yaml")


def test_a_folder_gives_its_yaml_files_but_not_the_hidden_ones(tmp_path):
    for name in ("b.yaml", "a/c.YML", ".git/d.yaml", ".e.yaml", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert files_at(tmp_path) == [tmp_path / "a/c.YML", tmp_path / "b.yaml"]


def test_a_domain_extends_the_types_and_replaces_the_actions_of_one_that_it_uses():
    mine = "uses: ports\ntypes: {Port: {fee: int = 7}}\nactions: {shut: {params: {port: Port}, cost: port.fee}}"
    domain = catalogue.runbooks([document("Domain", mine)], others=[document("Domain", PORTS, "ports")]).domain
    facts = domain.facts({"Port": {"p": {}}})
    assert domain.tasks["close"].methods[0].first.target.effect.apply(facts, 1) == 7


def test_domains_that_use_each_other_are_refused():
    with pytest.raises(InputError, match="without end: a -> b -> a"):
        catalogue.runbooks([document("Domain", "uses: b", "a"), document("Domain", "uses: a", "b")])
