"""Fuzz the parsers: python tests/fuzz/run.py [TARGET ...] --seconds 120

A finding is any exception but FatFishError, a message that is not one short line, or an input that takes too long.
"""

import argparse
import contextlib
import faulthandler
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fuzz.targets import TARGETS, is_accepted

SLOW_SECONDS = 2
HUNG_SECONDS = 300


def cap_memory(megabytes):
    """Let the process grow by this much from now on. Return False where the system has no such limit."""
    try:
        import resource

        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + megabytes * 2**20, hard))
    except (ImportError, ValueError, OSError):
        return False
    return True


def fuzz(name, options):
    """Run one target, print its counts, and return the number of distinct findings."""
    target, findings, accepted = TARGETS[name](), set(), 0
    if not cap_memory(options.memory):
        print("this system cannot cap memory", file=sys.stderr)
    number, deadline = options.first, time.monotonic() + options.seconds
    while number == options.first or time.monotonic() < deadline:
        given = target.make(random.Random(f"{options.seed} {number}"))
        faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
        try:
            start = time.process_time()
            accepted += is_accepted(target, given)
            if time.process_time() - start > SLOW_SECONDS:  # A first use may import and compile, so try again.
                start = time.process_time()
                is_accepted(target, given)
                assert time.process_time() - start <= SLOW_SECONDS, "too slow"
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (finding := (type(error), place.filename, place.lineno)) not in findings:
                findings.add(finding)
                print(f"FINDING: run.py {name} --seed {options.seed} --first {number} --seconds 0\n{given!a:.600}")
                print(*(f"{line[:200]!a}"[1:-1] for line in traceback.format_exc().splitlines()), sep="\n")
        number += 1
    faulthandler.cancel_dump_traceback_later()
    print(f"{name}: {number - options.first:,} inputs, {accepted:,} accepted, {len(findings)} findings", flush=True)
    return len(findings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--seconds", type=float, default=120, help="for each target")
    parser.add_argument("--memory", type=int, default=1024, help="megabytes that a target may grow by")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the number of the first input")
    options = parser.parse_args()
    for name in set(options.targets) - set(TARGETS):
        parser.error(f"unknown target {name!r}")
    findings = 0
    for name in options.targets or TARGETS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            findings += fuzz(name, options)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
