import pytest

from cmape.errors import InputError
from cmape.experiments.routing.instances import Files, from_files


def read(folder, capacity, rate):
    (folder / "links.csv").write_text(f"from,to,capacity\nA,B,{capacity}\n")
    (folder / "demands.csv").write_text(f"from,to,rate\nA,B,{rate}\n")
    return from_files(Files(str(folder / "links.csv"), folder / "demands.csv"))


@pytest.mark.parametrize(
    ("capacity", "rate", "doubted"),
    [("10", "5G", True), ("10G", "9000", True), ("10", "5", False), ("10G", "1M", False)],
)
def test_demands_and_links_that_seem_to_be_in_different_units_get_a_note(tmp_path, capacity, rate, doubted):
    assert any("is a unit missing?" in note for note in read(tmp_path, capacity, rate).notes) == doubted


def test_a_rate_that_would_overflow_is_refused(tmp_path):
    with pytest.raises(InputError, match="above the limit"):
        read(tmp_path, "10G", "1e308")
