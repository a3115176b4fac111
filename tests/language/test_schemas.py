"""The JSON Schemas, judged by the `jsonschema` library on YAML as an editor reads it."""

import re
from copy import deepcopy

import pytest
import yaml
from jsonschema import Draft7Validator

from cmape.errors import InputError
from cmape.language.documents.files import KINDS, documents_in
from cmape.language.documents.text import Source
from tests.cli.terminal import ROOT, cmape
from tests.language.texts import text_of

FILES = [
    file
    for folder in ("cmape", "domains", "examples", "policies", "scenarios")
    for file in (ROOT / folder).rglob("*.yaml")
]


@pytest.fixture(scope="module")
def validator():
    schema = cmape("schema").json
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_every_shipped_document_is_valid(validator):
    documents = [(file, each) for file in FILES for each in yaml.load_all(file.read_text(), yaml.CSafeLoader)]
    assert {each["kind"] for _, each in documents} == set(KINDS)
    assert [(file.name, error.json_path) for file, each in documents for error in validator.iter_errors(each)] == []


def mappings(node):
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from mappings(child)


@pytest.mark.parametrize("name", ["placement/problem.yaml", "services/*.yaml", "ring/scenario.yaml"])
def test_a_key_that_the_reader_calls_unknown_is_invalid(validator, name):
    refused = 0
    for document in (yaml.safe_load(file.read_text()) for file in (ROOT / "examples").glob(name)):
        for position in range(len(list(mappings(document)))):
            misspelt = deepcopy(document)
            mapping = list(mappings(misspelt))[position]
            for key in list(mapping)[-1:]:
                mapping[f"{key}x"] = mapping.pop(key)
            try:
                documents_in(Source("file.yaml", yaml.dump(misspelt, Dumper=yaml.CSafeDumper)))
            except InputError:
                refused += 1
                assert not validator.is_valid(misspelt), mapping
    assert refused >= 4


@pytest.mark.parametrize(
    ("kind", "spec", "valid"),
    [
        (
            "intent",
            "{ensure: true, by: f, hold: 1h30m, mode: AUTO, order_by: x, priority: '3', during: {days: Mon}}",
            True,
        ),
        ("Intent", "{ensure: x, by: f, hold: soon}", False),
        ("Intent", "{ensure: x, by: f, mode: manual}", False),
        ("Intent", "{by: f}", False),
        ("Domain", "{uses: routing, types: {A: , B: {x: int = 1}}, actions: {a: , b: {when: }}}", True),
        ("Domain", "{tasks: {t: {methods: {m: {do: {for: {x: X}, do: [{wait: x, witin: 1}]}}}}}}", False),
        ("Problem", "{tasks: t, expect: none}", True),
        ("Problem", "{tasks: t, expect: {step: a}}", False),
        (
            "Scenario",
            "{topology: {links: [{between: [NO, 010], capacity: 1e9}]}, flows: {gravity: 9, total: 2G}}",
            True,
        ),
        ("Scenario", "{faults: {kind: counters, bits: 32, chance: 5%}}", True),
        ("Scenario", "{faults: {kind: slow-step, bits: 32}}", False),
        ("Config", "{backend: {scenaro: x}}", False),
        ("Config", "{backend: {type: openflow, scenario: x, switches: {a: 1}, lisen: x}}", False),
        ("Config", "{backend: {type: mine, anything: 1}, database: {env: URL}}", True),
    ],
)
def test_short_forms_and_units_are_valid_and_mistakes_are_not(validator, kind, spec, valid):
    assert validator.is_valid(yaml.safe_load(text_of(kind, spec))) == valid


def test_each_kind_has_a_schema_of_its_own():
    validator = Draft7Validator(cmape("schema", "guard").json)
    assert [validator.is_valid(yaml.safe_load(text_of(kind, "{}"))) for kind in ("Guard", "Config")] == [True, False]
    assert "did you mean 'Guard'" in cmape("schema", "gard").err


def test_init_links_each_document_to_the_schema_that_it_writes(tmp_path, validator):
    cmape("init", tmp_path)
    for file in tmp_path.rglob("*.yaml"):
        documents = list(yaml.load_all(file.read_text(), yaml.CSafeLoader))
        links = re.findall(r"# yaml-language-server: \$schema=(.+)", file.read_text())
        assert [(file.parent / link).resolve() for link in links] == [tmp_path / "cmape.schema.json"] * len(documents)
        assert all(map(validator.is_valid, documents))
    assert yaml.load((tmp_path / "cmape.schema.json").read_text(), yaml.CSafeLoader) == validator.schema
