"""Reading a secret from where a Config says that it is kept."""

import os

from cmape.errors import InputError
from cmape.language.documents.files import beside
from cmape.language.documents.servers import SecretSpec
from cmape.language.documents.text import Source, place_of


def read_secret(spec: SecretSpec) -> str:
    if spec.file:
        secret, source = Source.read(beside(spec.file), place_of(spec.file)).text, f"the file {spec.file} is empty"
    else:
        secret, source = os.environ.get(spec.env or "", ""), "this environment variable is not set"
    if not secret.strip():
        raise InputError(source, place_of(spec.file or spec.env))
    return secret.strip()
