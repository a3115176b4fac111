"""What a Config says about the daemon itself: its database, its address and who may call it."""

import re
import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL

from cmape.errors import InputError
from cmape.language.documents.config import ConfigSpec, TlsSpec, host_and_port
from cmape.language.documents.files import beside
from cmape.language.documents.secrets import read_secret
from cmape.language.documents.servers import SecretSpec
from cmape.language.documents.text import Source, place_of
from cmape.network.sockets import listening
from cmape.service import state

OWN_TOKEN = "admin"


@dataclass(frozen=True)
class Token:
    name: str
    writes: bool
    secret: bytes = field(repr=False)


class Tls(NamedTuple):
    """`certificate` is the server's own, without its chain."""

    context: ssl.SSLContext
    certificate: str


def database_url(config: ConfigSpec, folder: Path) -> str:
    """A relative SQLite file is beside the Config that names it."""
    given = config.database
    url = read_secret(given) if isinstance(given, SecretSpec) else given
    if url is None:
        return _sqlite(folder / "cmape.db")
    if config.place and (relative := re.fullmatch(r"sqlite(?:\+pysqlite)?:///(?!:memory:)([^/?][^?]*)", url)):
        return _sqlite(Path(config.place.file).parent / Path(relative[1]).expanduser())
    return url


def _sqlite(path: Path) -> str:
    return URL.create("sqlite", database=str(path.absolute())).render_as_string()


def named_tokens(config: ConfigSpec) -> list[Token]:
    tokens: dict[bytes, Token] = {}
    for name, spec in config.api.tokens.items():
        if name == OWN_TOKEN or not name.isprintable():
            raise InputError(f"a token's name is printable, and {OWN_TOKEN!r} is the daemon's own", place_of(name))
        secret = state.check_token(read_secret(spec), f"the token {str(name)!r}").encode()
        if secret in tokens:
            raise InputError(f"this token has the same secret as {tokens[secret].name!r}", place_of(name))
        tokens[secret] = Token(str(name), spec.access == "write", secret)
    return list(tokens.values())


def tls(spec: TlsSpec) -> Tls:
    certificate, key = (Source.read(beside(name), place_of(name)) for name in (spec.certificate, spec.key))
    first = re.search(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", certificate.text, re.DOTALL)
    if not first:
        raise InputError(f"{certificate.path} holds no PEM certificate", place_of(spec.certificate))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # With no password at all, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(certificate.path, key.path, password="")
    except OSError:
        cause = f"{key.path} is not the unencrypted PEM key of the certificate in {certificate.path}"
        raise InputError(cause, place_of(spec.key)) from None
    return Tls(context, first[0])


def listen(address: str) -> socket.socket:
    """A socket that listens at `HOST:PORT`. With no host, that is loopback; with port 0, any free one."""
    host, port = host_and_port(address)
    try:
        listener = listening(host, port)
    except InputError as error:
        raise InputError(f"cannot listen on {address}: {error}; choose another with --listen") from None
    # Connections inherit it. Without it, each answer waits for the client's delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket, secure: bool) -> str:
    """Where a client on this machine finds it."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http{'s' * secure}://{f'[{host}]' if ':' in host else host}:{port}"
