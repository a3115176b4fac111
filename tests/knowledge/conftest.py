from contextlib import ExitStack, closing

import pytest

from cmape.knowledge.store import KnowledgeBase


@pytest.fixture
def connect():
    """Opens knowledge bases that are closed when the test ends."""
    with ExitStack() as stack:
        yield lambda url: stack.enter_context(closing(KnowledgeBase(url)))


@pytest.fixture
def base(connect, database_url):
    """The writer of an empty knowledge base."""
    opened = connect(database_url)
    assert opened.acquire("first", lease=600)
    return opened
