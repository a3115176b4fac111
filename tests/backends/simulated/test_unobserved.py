import pytest

from cmape.errors import InputError
from tests.rig import DIALS, FOLLOW, Rig, wants


def hiding(folder, attribute):
    return Rig(folder, wants("a", faults=[{"kind": "unobserved", "attribute": attribute}]), DIALS, {"follow": FOLLOW})


def test_an_unobserved_attribute_changes_in_the_world_alone_and_outlives_a_restart(tmp_path):
    rig = hiding(tmp_path, "Dial.wanted").run(20).restart(same_network=False).run(100)
    assert (rig.true("Dial", "a", "wanted"), rig.believed("Dial", "a", "wanted"), rig.story()) == (1, 0, [])


@pytest.mark.parametrize(("attribute", "cause"), [("Dial.value", "only an observed"), ("Dial.wantd", "wanted")])
def test_only_an_observed_attribute_can_be_hidden(tmp_path, attribute, cause):
    with pytest.raises(InputError, match=cause):
        hiding(tmp_path, attribute)
