"""The decorators with which the agents compile their kernels. Importing this needs Numba."""

from pathlib import Path

from fatfish_env.engine.compiled import Compiler

_PATTERNS = ("inputs/*.py", "*/*kernels.py", "baselines/weights.py", "networks/inference.py", "networks/player.py")
SOURCES = [file for pattern in _PATTERNS for file in sorted(Path(__file__).parent.glob(pattern))]
"""The files with kernels, and with the constants that those read. A change to any of them renews the cache."""

_compiler = Compiler(*SOURCES)
inner = _compiler.inner
kernel = _compiler.kernel
lean_kernel = _compiler.lean_kernel
