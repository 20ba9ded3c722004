"""Execute the notebooks and store their outputs, or with --quick only check that they run."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from fatfish_agents.studies.common import QUICK

HERE = Path(__file__).resolve().parent


def execute(path: Path) -> nbformat.NotebookNode:
    """Return a notebook after a run in a scratch copy of the checkout, without what tells of this machine."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("examples", "leaderboard"):
            shutil.copytree(HERE.parent / name, Path(folder, name))
        Path(folder, HERE.name).mkdir()
        client = NotebookClient(notebook, timeout=1800, record_timing=False, coalesce_streams=True)
        client.execute(cwd=Path(folder, HERE.name))
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":  # Warnings and progress go to standard error, and they carry local paths.
            sys.stderr.writelines(output.text for output in cell.outputs if output.get("name") == "stderr")
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook


def main() -> None:
    """Run the notebooks that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="by default, all of them")
    parser.add_argument("--quick", action="store_true", help="run at a reduced size, and write nothing")
    arguments = parser.parse_args()
    os.environ[QUICK] = "1" if arguments.quick else ""
    for path in arguments.notebooks or sorted(HERE.glob("*.ipynb")):
        start = time.monotonic()
        notebook = execute(path)
        if not arguments.quick:
            nbformat.write(notebook, path)
        print(f"{path.name}: {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
