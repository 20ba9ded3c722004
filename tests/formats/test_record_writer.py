"""Writing records loses no game: not to bad input, a second writer, Ctrl-C or a full disk."""

import errno
import gzip
import itertools
import os
import sys

import pytest

from fatfish_env import FatFishError, RecordWriter, read_records, write_records
from helpers import DATA

LINES = (DATA / "v1" / "records.jsonl").read_text("ascii").splitlines(keepends=True)
NAMES = ["games.jsonl", "games.jsonl.gz"]


def test_bad_input_leaves_a_file_as_it_was(file_with, records, tmp_path):
    path = file_with("precious")
    for bad in ([*records * 400, "no record"], None, "text"):
        with pytest.raises(FatFishError):
            write_records(path, bad, overwrite=True)
    for target in (path, tmp_path / "new"):
        with pytest.raises(FatFishError), RecordWriter(target, overwrite=True) as writer:
            writer.write([None])
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("given", b"precious")]


def test_a_file_can_be_rewritten_from_itself_or_emptied(file_with, records):
    path = file_with("".join(LINES))
    write_records(path, (record for record in read_records(path) if record.licences), overwrite=True)
    assert list(read_records(path)) == records[:2]
    with RecordWriter(path, overwrite=True) as writer:
        pass
    assert list(read_records(path)) == []
    with pytest.raises(FatFishError, match="closed"):
        writer.write(records)


def test_an_error_of_the_source_passes_as_it_is(tmp_path):
    with pytest.raises(ConnectionError, match=r"^no answer$"):
        write_records(tmp_path / "games", map(fail, [ConnectionError("no answer")]))
    assert not list(tmp_path.iterdir())


def fail(error):
    raise error


@pytest.mark.skipif(sys.platform == "win32", reason="links and modes as on POSIX")
def test_a_replaced_file_keeps_its_link_and_its_mode(file_with, records, tmp_path):
    path, link = file_with("old"), tmp_path / "link"
    path.chmod(0o640)
    link.symlink_to(path)
    write_records(link, records, overwrite=True)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640 and list(read_records(path)) == records
    with RecordWriter(path, overwrite=True), pytest.raises(FatFishError, match="another writer"):
        RecordWriter(link)
    assert write_records(os.devnull, records) == 3


SECOND_WRITERS = [RecordWriter, lambda path: RecordWriter(path, keep=1), lambda path: write_records(path, [])]


@pytest.mark.parametrize("second", SECOND_WRITERS)
def test_a_second_writer_is_refused_and_harms_nothing(tmp_path, records, second):
    path = tmp_path / "games"

    def with_rivals():
        for record in records:
            with pytest.raises(FatFishError, match="games: another writer"):
                second(path)
            yield record

    with RecordWriter(path) as writer:
        for record in with_rivals():
            writer.write(record)
    assert list(read_records(path)) == records
    write_records(path, with_rivals(), overwrite=True)
    assert list(read_records(path)) == records and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", NAMES)
def test_by_default_a_file_that_holds_anything_is_refused(tmp_path, records, name):
    path = tmp_path / name
    write_records(path, records * 30)
    games = path.read_bytes()
    for content in (games, games[:-20], b"notes", b"{\n", bytes(range(256))):
        path.write_bytes(content)
        with pytest.raises(FatFishError, match="exists already"):
            RecordWriter(path)
        with pytest.raises(FatFishError, match="exists already"):
            write_records(path, records)
        assert path.read_bytes() == content


@pytest.mark.parametrize("name", NAMES)
def test_a_file_that_is_empty_or_cut_off_in_its_first_game_is_taken(tmp_path, records, name):
    path = tmp_path / name
    write_records(path, [])
    empty = path.read_bytes()
    write_records(path, records)
    whole = path.read_bytes()
    for content in (empty, *(whole[:size] for size in (0, 2, 10, 20, 200)), whole[:20] + bytes(500)):
        path.write_bytes(content)
        with RecordWriter(path) as writer:
            writer.write(records)
        assert list(read_records(path)) == records


@pytest.mark.parametrize("name", NAMES)
def test_a_file_goes_on_after_the_records_that_are_kept(tmp_path, records, name):
    path = tmp_path / name
    write_records(path, records)
    with pytest.raises(FatFishError, match="begin with 4 games, and has only 3"):
        RecordWriter(path, keep=4)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.warns(UserWarning, match="cut off"), RecordWriter(path, keep=1) as writer:
        writer.write(records[::-1])
    assert writer.count == 4 and list(read_records(path)) == [records[0], *records[::-1]]


def test_ctrl_c_at_any_moment_leaves_a_whole_compressed_file(tmp_path, records):
    lines = "".join(LINES).encode().splitlines()
    for moment in itertools.count():
        path, calls, written = tmp_path / f"{moment}.gz", itertools.count(), 0

        def interrupt(frame, event, function, calls=calls, moment=moment):
            # Python looks for signals between calls. Those that the writer makes are all that can touch the file.
            if frame.f_globals["__name__"] == RecordWriter.__module__ and next(calls) == moment:
                raise KeyboardInterrupt

        try:
            with RecordWriter(path) as writer:
                sys.setprofile(interrupt)
                for record in records[:2]:
                    writer.write(record)
                    written += 1
                sys.setprofile(None)
        except KeyboardInterrupt:
            if written or path.exists():
                assert path.stat().st_size > 0
                assert gzip.decompress(path.read_bytes()).splitlines() in (lines[:written], lines[: written + 1])
        else:
            break
    assert moment > 20


def test_a_full_disk_leaves_no_half_game(tmp_path, records, monkeypatch):
    with RecordWriter(tmp_path / "games.gz") as writer:
        writer.write(records[0])
        write, room = writer._file.write, [40]
        full = OSError(errno.ENOSPC, "No space left on device")
        monkeypatch.setattr(writer._file, "write", lambda data: write(data[: room.pop()]) if room else fail(full))
        with pytest.raises(FatFishError, match="No space"):
            writer.write(records[1])
    assert gzip.decompress(writer.path.read_bytes()).decode() == LINES[0]
