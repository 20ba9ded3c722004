import gc
import os
import signal
import sys

import numpy as np
import pytest
from hypothesis import settings

from helpers import ENGINES, MANY_RULES

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores Ctrl-C, and some tests send it.

# The libraries' threads spin, and so slow each other down when tests run side by side. Child processes inherit this.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

# JAX gets two devices, and compiles five times faster since it optimises nothing. `make stress` runs optimised code.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1",
)


def pytest_collection_finish():
    """Spare the garbage collector its walks through all that torch, JAX and Numba have imported."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture(params=MANY_RULES, ids=lambda rules: f"{rules.players}p{rules.licence_count}l")
def rules(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def one_torch_thread():
    """Torch's threads spin, and so slow each other down many times when tests run side by side."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
