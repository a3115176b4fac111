"""Reading a secret from where a Config says that it is kept, and keeping secrets out of the history."""

import os
import re
from collections.abc import Sequence

from cmape.errors import InputError
from cmape.language.documents.config import ConfigSpec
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


def check_no_secret_is_kept(config: ConfigSpec, sources: Sequence[Source]) -> None:
    """The files of domains and policies go into the knowledge base, and one of them may hold the Config too."""
    url = config.database
    secret = isinstance(url, str) and re.search(r"://[^/]*:.*@|password=", url)
    if secret and any(str(url) in source.text for source in sources):
        cause = "this file is kept in the history, so it must hold no password; write `database: {env: NAME}`"
        raise InputError(cause, place_of(url))
    for hook in config.webhooks.values():
        if isinstance(hook.url, str) and any(str(hook.url) in source.text for source in sources):
            cause = "this file is kept in the history, and a webhook's URL may be a secret; write `url: {env: NAME}`"
            raise InputError(cause, place_of(hook.url))
