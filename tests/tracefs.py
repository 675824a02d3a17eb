"""Runs commands with tracefs mounted, or not, in a mount namespace that ends with them."""
import functools

import pytest

from support import PERCH, run, tool

FOLDER = "/sys/kernel/tracing"
MOUNT = f"mountpoint -q {FOLDER} || mount -t tracefs tracefs {FOLDER}"
UNMOUNT = "umount -a -l -t tracefs,debugfs; ! grep -qw tracefs /proc/self/mounts"


@functools.cache
def can(setup):
    return run(tool("unshare"), "-m", "sh", "-c", setup, check=False).returncode == 0


def after(setup, *argv):
    """The words that run a command after `setup`, or a visible skip."""
    if not can(setup):
        pytest.skip("needs root, mount namespaces and tracefs")
    return ("unshare", "-m", "sh", "-c", f'{setup}; exec "$@"', "sh", *argv)


def mounted(*argv):
    return after(MOUNT, *argv)


def traced(*words, **options):
    return run(*mounted(PERCH, *words), **options)


def traced_perf(*words, **options):
    """As root, perf mounts tracefs for the whole machine unless it finds it mounted."""
    return run(*mounted(tool("perf"), *words), **options).stdout


def traced_perf_record(*words):
    return run(*mounted(tool("perf"), "record", "-q", "--no-bpf-event", "-o", "perf.data", *words))


def need(path):
    """Skip unless the kernel has this file in tracefs."""
    if run(*mounted("test", "-e", f"{FOLDER}/{path}"), check=False).returncode:
        pytest.skip(f"this kernel has no {path}")
