"""Bytes become the text that was saved."""

import pytest

from fatfish_env import FatFishError
from fatfish_env.formats import reading

WESTERN = ["Zoë", "größter_fang", "ÀÉÎÕÜ", "\u201craise\u201d", "€ \u2013 ™", "a\xa0b"]
OTHERS = ["Ωmega", "Łukasz", "игрок", "玩家一号", "\U0001f41f", "\u22125", "a\u200bb"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def text_of(path):
    return "".join(reading.read_lines(path))


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_every_promised_encoding_keeps_every_letter(file_with, encoding):
    for word in WESTERN + OTHERS * (encoding in UNICODE):
        for text in (f"players = 2 # {word}\n", f'[licence."{word}"]\n', f"{'# a comment' * 2000}\n# {word * 9}\n"):
            assert text_of(file_with(text.encode(encoding))) == text


def test_a_comment_in_another_code_page_does_no_harm(file_with):
    for encoding in ("shift_jis", "gbk"):
        assert text_of(file_with("# 魚、二人。\nplayers = 2\n".encode(encoding))).endswith("\nplayers = 2\n")


def test_letters_beyond_the_sample_are_right_or_refused(file_with, monkeypatch):
    monkeypatch.setattr(reading, "_SAMPLE", 64)
    for text in [f"{start}{'x' * length}ë\n" for start in ("", "é") for length in (60, 61, 62, 64, 200)]:
        assert text_of(file_with(text.encode())) == text
    with pytest.raises(FatFishError, match="save all of it as UTF-8"):
        text_of(file_with(f"{'x' * 200}ë\n".encode("cp1252")))
