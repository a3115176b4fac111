"""HDDL files: loading a problem to plan, and checking some."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from cmape.errors import InputError
from cmape.language.documents.text import Source, collector_paused
from cmape.language.hddl import forms, is_hddl
from cmape.language.hddl.atoms import Atoms
from cmape.language.hddl.compiler import compile_problem
from cmape.language.hddl.documents import domain_named_by, read_domain, read_problem
from cmape.language.runbook import Body


@collector_paused()
def load(domain: Source, problem: Source) -> tuple[Atoms, Body]:
    """The initial state and the steps to plan. Each search that runs at the same time needs its own."""
    checked = read_domain(forms.read(domain))
    return compile_problem(read_problem(forms.read(problem), checked))


@collector_paused()
def errors_in(files: Sequence[Path]) -> list[InputError]:
    """The first error of each file. A problem passes if it fits a domain that is given or lies beside it."""

    @cache
    def define_of(file: Path) -> forms.Form:
        return forms.read(Source.read(file))

    @cache
    def domain_in(file: Path) -> str | None:
        """The name of the domain in a file, if it holds one."""
        with suppress(InputError):
            return domain_named_by(define_of(file)) if forms.kind_of(define_of(file)) == "domain" else None
        return ""

    def check(file: Path) -> None:
        define = define_of(file)
        if forms.kind_of(define) == "domain":
            read_domain(define)
            return
        name, errors = domain_named_by(define), []
        given = [other for other in files if domain_in(other) is not None]
        near = [other for other in sorted(file.parent.iterdir()) if is_hddl(other) and os.path.isfile(other)]
        pool = [other for other in dict.fromkeys([*given, *near]) if domain_in(other) is not None]
        named = [other for other in pool if domain_in(other) == name]
        for other in sorted(named or pool, key=lambda other: _distance(file, other)):
            try:
                compile_problem(read_problem(define, read_domain(define_of(other))))
                return
            except InputError as error:
                errors.append(error)
        raise (
            errors[0]
            if errors
            else define.error(f"the domain {name!r} is not among these files, or beside this one", 1)
        )

    errors: dict[str, InputError] = {}
    for file in files:
        try:
            check(file)
        except InputError as error:
            errors.setdefault(str(error), error)
    return list(errors.values())


def _distance(problem: Path, domain: Path) -> tuple[bool, bool]:
    return domain.parent != problem.parent, domain.stem != f"{problem.stem}-domain"
