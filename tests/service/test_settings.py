import pytest

from cmape.errors import InputError
from cmape.service import settings, state
from cmape.service.reload import read
from tests.service.daemons import configure, document, write
from tests.service.networks import ring


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"database": {"env": "CMAPE_NOT_SET"}}, "is not set"),
        ({"database": {"file": "missing"}}, "cannot read"),
        ({"database": {"file": "token", "env": "HOME"}}, "exactly one"),
        ({"lease": "1s"}, "at least 3"),
        ({"api": {"tokens": {"one": "s3cret"}}}, "expected a mapping"),
        ({"api": {"tokens": {"admin": {"file": "token"}}}}, "the daemon's own"),
        ({"api": {"tokens": {"one": {"file": "token"}, "two": {"file": "token"}}}}, "same secret as 'one'"),
        ({"api": {"tokens": {"one": {"file": "token", "access": "writ"}}}}, "did you mean 'write'"),
    ],
)
def test_a_bad_setting_is_refused_with_its_place_and_without_its_secret(tmp_path, config, words):
    (tmp_path / "token").write_text("s3cret")
    with pytest.raises(InputError, match=rf"cmape.yaml:\d+:\d+: .*{words}") as error:
        read(configure(tmp_path, ring(), **config), tmp_path)
    assert "s3cret" not in str(error.value)


def test_a_password_may_not_share_a_file_with_a_policy_since_those_are_kept(tmp_path):
    config = document("Config", "all", database="postgresql://me:s3cret@127.0.0.1/db", policies=["all.yaml"])
    file = write(tmp_path / "all.yaml", config, document("Guard", "slow", at_most={"objects": 5}))
    with pytest.raises(InputError, match="must hold no password") as error:
        read(file, tmp_path)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("address", ["9464", "127.0.0.1", "127.0.0.1:65536", "::1:80", "127.0.0.1:http"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InputError, match="is not an address such as"):
        settings.listen(address)


def test_an_address_with_no_host_is_loopback():
    with settings.listen(":0") as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_each_config_has_its_own_state_and_commands_find_the_one_that_runs(tmp_path):
    one, other = (state.default_folder(tmp_path / name) for name in ("a.yaml", "a.yml"))
    for folder, url in [(one, None), (other, "http://127.0.0.1:1")]:
        with state.creating(folder):
            state.write_card(folder, state.Card(url))
    assert state.find_folder(tmp_path) == state.find_folder(tmp_path / ".cmape") == other
    assert state.find_folder(one) == one
    state.write_card(one, state.Card("http://127.0.0.1:2"))
    with pytest.raises(InputError, match="several daemons"):
        state.find_folder(tmp_path)
