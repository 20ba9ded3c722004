"""Only True gives leave to run code or to replace a file. Text such as "no" would count as true."""

import pytest

from fatfish_agents import exploit, match, train
from fatfish_env import FatFishError, RecordWriter, make_agent, write_records
from helpers import DATA

CALLS = {
    "a checkpoint": lambda path: make_agent(f"{DATA / 'release-2' / 'runs' / 'pickled'}?trust=no"),
    "a match": lambda path: match("random", trust="no"),
    "a resumed match": lambda path: match("random", out=path, resume="no"),
    "a record": lambda path: match("random", record=path, overwrite="no"),
    "exploit": lambda path: exploit("random", rules="tiny", trust="no"),
    "a run": lambda path: train(out=path, trust="no"),
    "a resumed run": lambda path: train(out=path, resume="no"),
    "write_records": lambda path: write_records(path, [], overwrite="no"),
    "RecordWriter": lambda path: RecordWriter(path, overwrite="no"),
}


@pytest.mark.parametrize("name", CALLS)
def test_text_in_place_of_a_flag_is_refused(tmp_path, name):
    with pytest.raises(FatFishError, match="must be True, False or None, not 'no'"):
        CALLS[name](tmp_path / "new")
    assert not list(tmp_path.iterdir())
