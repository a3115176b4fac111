"""The two ways in which the knowledge base can fail a daemon that did nothing wrong."""


class Unavailable(Exception):
    """The database is locked, full or away. A write may or may not have been committed: repeat the call later."""


class Fenced(Exception):
    """This process is not the writer, or no longer is. Nothing was written, and what it remembers is out of date."""
