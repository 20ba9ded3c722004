import gzip

import pytest

from fatfish_env import read_records
from helpers import DATA

SAVINGS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank-lines": lambda text: ("\n" + text.replace("\n", "\n \n\n")).encode(),
    "no-last-newline": lambda text: text.rstrip().encode(),
    "upper-case": lambda text: text.upper().encode(),
    "american": lambda text: text.replace("licence", "license").replace("colour", "color").encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.fixture(params=SAVINGS)
def save(request, tmp_path):
    """Saves a text in one of the ways that people do, under a name with a space and an accent."""

    def saved(text):
        path = tmp_path / "mes r\xe8gles"
        path.write_bytes(SAVINGS[request.param](text))
        return path

    return saved


@pytest.fixture
def file_with(tmp_path):
    """Writes text or bytes to a file called `given`."""

    def written(content):
        path = tmp_path / "given"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written


@pytest.fixture
def records():
    return list(read_records(DATA / "v1" / "records.jsonl"))
