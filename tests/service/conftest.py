from tests.service.daemons import daemons  # noqa: F401
