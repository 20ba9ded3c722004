"""Install the project into a clean environment outside the checkout, then train and play as a new user would."""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import click

ROOT = Path(__file__).resolve().parents[1]
INSTALLED_FILES = """
import json, importlib.metadata
print(json.dumps([path.as_posix() for path in importlib.metadata.files("fatfish-env")]))
"""


@click.command()
@click.argument("source", type=click.Choice(["wheel", "git"]), default="wheel")
def main(source: str) -> None:
    """Install from SOURCE: a freshly built wheel, or a git+file:// URL of the last commit."""
    with tempfile.TemporaryDirectory(prefix="fatfish-install-") as name:
        folder = Path(name)
        requirement = build_wheel(folder) if source == "wheel" else f"git+{ROOT.as_uri()}"
        venv.create(folder / "venv", with_pip=True)
        scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
        pip = (scripts / "python", "-m", "pip")
        run(folder, *pip, "install", "-q", "--no-compile", "-c", ROOT / "constraints.txt", requirement)
        run(folder, *pip, "check")
        check_files(json.loads(run(folder, scripts / "python", "-c", INSTALLED_FILES)))

        run(folder, scripts / "fatfish", "train", "--steps", "2000", "--out", "first")
        for agent in ("first", "champion"):
            result = json.loads(run(folder, scripts / "fatfish", "match", agent, "greedy", "--deals", "2", "--json"))
            if not result["games"]:
                raise click.ClickException(f"the match of {agent} played no game")
    click.echo(f"The installation from {source} trains and plays.")


def build_wheel(folder: Path) -> Path:
    """Return a wheel of the working tree."""
    run(folder, sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT)
    (wheel,) = (folder / "dist").glob("*.whl")
    return wheel


def check_files(files: list[str]) -> None:
    """Refuse an installation that lacks type information or weights, or that brings more than the two packages."""
    for ending in ("fatfish_env/py.typed", "fatfish_agents/py.typed", "/model.safetensors", "/model.json"):
        if not any(file.endswith(ending) for file in files):
            raise click.ClickException(f"the installation has no {ending}")
    if strays := [file for file in files if not file.startswith(("fatfish_env", "fatfish_agents/", "../"))]:
        raise click.ClickException(f"the installation has stray files: {', '.join(strays)}")


def run(folder: Path, *command: str | Path) -> str:
    """Run a command in `folder`, out of reach of the checkout's modules, and return its output."""
    words = [str(word) for word in command]
    click.echo(f"$ {Path(words[0]).name} {' '.join(' '.join(words[1:]).split())}")
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(words, cwd=folder, env=variables, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise click.ClickException(f"exit status {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


if __name__ == "__main__":
    main()
