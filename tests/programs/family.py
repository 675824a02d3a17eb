"""Processes that each use 0.4 s of CPU time under a name of their own, around the moment that one is found busy.

Its arguments may be "wait", to print its id and read a line first, and "pause", to use the FIFOs ctl and ack.
"""
import os
import sys
import time


def spin(name):
    with open("/proc/self/comm", "w") as comm:
        comm.write(name)
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        sum(range(3000))


def start(work):
    pid = os.fork()
    if not pid:
        work()
        os._exit(0)
    return pid


def finish(work):
    os.waitpid(start(work), 0)


def instruct(command):
    os.write(os.open("ctl", os.O_WRONLY), command)
    os.read(os.open("ack", os.O_RDONLY), 5)


if "wait" in sys.argv:
    print(os.getpid(), flush=True)
    sys.stdin.readline()
gate, opener = os.pipe()
sleeper = start(lambda: os.read(gate, 1) and spin("sleeper"))
finish(lambda: spin("busy"))
spin("parent")
finish(lambda: spin("heir"))
if "pause" in sys.argv:
    instruct(b"disable\n")
    finish(lambda: spin("paused"))
    instruct(b"enable\n")
os.write(opener, b"x")
os.waitpid(sleeper, 0)
finish(lambda: os.execv("./shapes", ["shapes", "own_cost", "0.3"]))
