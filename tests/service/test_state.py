import os

import pytest

from cmape.service import state


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_what_root_adds_to_a_state_folder_goes_to_its_owner_even_if_the_work_fails(tmp_path):
    folder, elsewhere = tmp_path / "state", tmp_path / "elsewhere"
    folder.mkdir()
    os.chown(folder, 9464, 9465)
    for path in (folder / "earlier", elsewhere):
        path.touch()
    with pytest.raises(ValueError, match="half way"), state.filling(folder):  # noqa: PT012
        (folder / "cmape.db").touch()
        (folder / "link").symlink_to(elsewhere)
        raise ValueError("half way")
    owners = [(path.stat().st_uid, path.stat().st_gid) for path in (folder / "cmape.db", folder / "earlier", elsewhere)]
    assert owners == [(9464, 9465), (0, 0), (0, 0)]
