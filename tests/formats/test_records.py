"""Making, writing and reading records."""

import gzip
import json
import pickle
import zlib
from dataclasses import replace

import pytest

from fatfish_env import FatFishError, Game, Games, Record, RecordWriter, Rules, read_records, write_records
from fatfish_env.formats import records as record_files
from helpers import DATA, MANY_RULES, advance

LINES = (DATA / "v1" / "records.jsonl").read_text("ascii").splitlines(keepends=True)


def changed(**fields):
    return json.dumps(json.loads(LINES[0]) | fields)


@pytest.mark.parametrize("name", ["games.jsonl", "games.jsonl.gz"])
def test_mixed_and_unfinished_games_come_back(tmp_path, rng, name, monkeypatch):
    monkeypatch.setattr(record_files, "_CHUNK", 20)
    batches = [advance(Games(rules, 8, seed=0), rng, 120, mistakes=0.2) for rules in MANY_RULES]
    records = rng.permutation([record for games in batches for record in games.records()]).tolist()
    assert write_records(tmp_path / name, iter(records)) == 48
    assert list(read_records(tmp_path / name)) == records == pickle.loads(pickle.dumps(records))
    assert (tmp_path / name).read_bytes().startswith(b"\x1f\x8b") == name.endswith(".gz")


def test_a_record_replays_to_any_step(engine, rng):
    game, texts = Game(Rules(2, cards_each=6, licences=3), seed=0), []
    while not game.done:
        texts.append(game.to_text())
        game.step(rng.choice([*game.legal_actions(), 12]))
    record = game.record()
    assert [record.replay(step, engine=engine).to_text() for step in range(len(texts))] == texts
    assert record.replay().record() == record
    with pytest.raises(FatFishError, match="steps"):
        record.replay(len(texts) + 1)


def test_sampled_games_have_records(rules, rng):
    games = advance(advance(Games(rules, 4, seed=0), rng, 40, mistakes=0.2).view().sample(rng), rng, 40)
    for game, record in zip(games, games.records(), strict=True):
        assert record.replay().to_text() == Game.from_games(game).to_text()


def test_agents_are_named_for_all_games_or_for_each(tmp_path):
    games, odd = Games(Rules(2), 2, seed=0), ('=1+1\n"<b>\u2028', "\U0001f41f [[{\ud800" * 20)
    assert [record.agents for record in games.records(["a", "b"])] == [("a", "b")] * 2
    write_records(tmp_path / "games", games.records([odd, ["c", "d"]]))
    assert [record.agents for record in read_records(tmp_path / "games")] == [odd, ("c", "d")]
    for bad in ("ab", ["a"], ["a", 1], [["a", "b"]], ["a", "b" * 5000]):
        with pytest.raises(FatFishError, match="agents"):
            games.records(bad)


def test_the_reference_games_are_valid_records(tmp_path):
    references = map(json.loads, (DATA / "reference-games.jsonl").read_text("utf-8").splitlines())
    records = [
        Record(
            Rules(it["players"], licences=it["licences"]),
            it["deck"],
            it["licences"],
            it["actions"],
            None,
            it["scores"][-1],
        )
        for it in references
    ]
    write_records(tmp_path / "games", records)
    assert list(read_records(tmp_path / "games")) == records


def test_files_as_people_save_them(save, records):
    text = "".join(LINES).replace("\\u00eb", "\xeb")
    for read, record in zip(read_records(save(text)), records, strict=True):
        assert replace(read, agents=[name.lower() for name in read.agents]) == replace(
            record, agents=[name.lower() for name in record.agents]
        )


def test_sorted_keys_and_joined_files_change_nothing(file_with, records):
    text = "".join(f"\ufeff{json.dumps(json.loads(line), sort_keys=True)}\n" for line in LINES)
    assert list(read_records(file_with(text))) == records


def test_a_record_carries_the_licences_on_its_table(file_with):
    assert json.loads(LINES[0])["rules"]["licence"].keys() == {"two_tone", "heavy_net"}
    with pytest.raises(FatFishError, match=r"the actions give \[58, 0\]"):
        list(read_records(file_with(LINES[0].replace('"points":5', '"points":6'))))


@pytest.mark.parametrize("end", ["", "\0" * 9])
def test_a_last_line_cut_anywhere_warns(file_with, records, end):
    for length in range(1, len(LINES[2]) - 1, 7):
        with pytest.warns(UserWarning, match="given, line 2: the last line is cut off"):
            assert list(read_records(file_with(LINES[0] + LINES[2][:length] + end))) == records[:1]


def test_a_cut_off_line_that_an_editor_ended_warns_too(file_with, records):
    with pytest.warns(UserWarning, match="cut off"):
        assert list(read_records(file_with(LINES[0] + LINES[2][:99] + "\r\n\r\n"))) == records[:1]


@pytest.mark.parametrize("zeros", [0, 16, 4096, 200_000])
def test_a_compressed_file_that_breaks_off_gives_its_whole_games(file_with, records, zeros):
    stream = zlib.compressobj(wbits=31)
    first, second = (stream.compress(line.encode()) + stream.flush(zlib.Z_SYNC_FLUSH) for line in LINES[:2])
    for data, whole in [(first, 1), (first + second, 2)] + [(first[:5], 0), (first + second[:-30], 1)] * (not zeros):
        with pytest.warns(UserWarning, match="cut off"):
            assert list(read_records(file_with(data + bytes(zeros)))) == records[:whole]


BAD_LINES = [
    (changed(scores=[57, 1]), r"the scores are \[57, 1\], but the actions give \[57, 0\]"),
    (changed(scores=[57]), "each of 2 seats"),
    (changed(scores=[2**70, 0]), "scores must be"),
    (changed(actions=[*json.loads(LINES[0])["actions"], 12]), "over after 28 actions"),
    (changed(actions=[13]), "from 0 to 12"),
    (changed(actions=[True]), "from 0 to 12"),
    (changed(actions=[12] * 999), "no game has more than"),
    (changed(deck="R1 " * 30), "30 copies of R1"),
    (changed(deck="R1"), "need exactly 30"),
    (changed(licences=["modest"]), "do not fit"),
    (changed(rules={"players": 2, "illegal": "raise"}, licences=[], actions=[12]), "is a mistake"),
    (changed(rules={"playrs": 2}), "rules: unknown key 'playrs': did you mean 'players'"),
    (changed(agent=[]), "did you mean 'agents'"),
    (changed(version=2, novelty=1), "version 2 is newer"),
    (LINES[0].replace('"version":1,', "").strip(), "'version' is missing"),
    (LINES[0].replace('"version":1,', '"version":1,"version":1,').strip(), "twice"),
    (LINES[0][:99], "one game as a JSON object"),
    ("[1]", "one game as a JSON object"),
    ("9" * 5000, "5000 digits"),
    ("[" * 10**5, "recursion depth"),
    ("{" + " " * 2**20 + "}", "limit is 1 MB"),
]


@pytest.mark.parametrize(("line", "message"), BAD_LINES, ids=[message[:20] for _, message in BAD_LINES])
def test_a_bad_line_is_named_after_the_good_ones(file_with, records, line, message):
    stream = read_records(file_with(f"{LINES[0]}\n{line}\n{LINES[2]}"))
    assert next(stream) == records[0]
    with pytest.raises(FatFishError, match=f"given, line 3: .*{message}"):
        next(stream)


@pytest.mark.parametrize(
    "content",
    [b"players = 3", b"\0" * 2**21, gzip.compress(b" \n" * 2**20), gzip.compress(LINES[0].encode())[:-8] + bytes(8)],
    ids=["other", "zeros", "blank", "checksum"],
)
def test_other_files_are_refused(file_with, content):
    with pytest.raises(FatFishError, match="given"):
        list(read_records(file_with(content)))


def test_a_missing_file_is_refused_at_once(tmp_path):
    for attempt in (read_records, RecordWriter, lambda path: write_records(path, [])):
        with pytest.raises(FatFishError, match="games"):
            attempt(tmp_path / "missing" / "games")


def test_reading_streams(file_with, monkeypatch):
    parsed, parse = [], record_files.parse_record
    monkeypatch.setattr(record_files, "parse_record", lambda line: parsed.append(line) or parse(line))
    next(read_records(file_with(LINES[2] * 3000)))
    assert len(parsed) == 1024
