"""Train an agent: the same program as ``fatfish train``."""

import sys

from fatfish_agents.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
