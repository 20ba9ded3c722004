"""``python -m fatfish_agents`` is the ``fatfish`` command."""

import sys

from fatfish_agents.cli import main

if __name__ == "__main__":
    sys.exit(main())
