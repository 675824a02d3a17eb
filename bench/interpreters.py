"""How much slower Python, Ruby and PHP run at 999 Hz, beside py-spy and rbspy at the same rate.

Each program does a fixed amount of work 30 calls deep, and prints how long that took. The runs of one program are
interleaved, and the quickest of each kind counts.
"""
import os
from pathlib import Path

from harness import PERCH, Bench, Unavailable, run, tool

RUNS = 5
PROGRAMS = {
    "python3": """
import json, time
def work():
    for _ in range(400):
        json.loads(json.dumps([{"id": i, "name": str(i)} for i in range(500)]))
        sum(i * i % 7 for i in range(10000))
def down(n): return down(n - 1) if n else work()
time.sleep(0.2)
start = time.perf_counter()
down(30)
print("took", time.perf_counter() - start)
""",
    "ruby": """
def work = 400.times { (1..500).map { |i| { id: i, name: i.to_s }.inspect }; (1..10_000).sum { |i| i * i % 7 } }
def down(n) = n.zero? ? work : down(n - 1)
sleep 0.2
start = Time.now
down(30)
puts "took #{Time.now - start}"
""",
    "php": """<?php
function work() {
    for ($round = 0; $round < 1500; $round++) {
        json_decode(json_encode(array_map(fn($i) => ["id" => $i, "name" => "$i"], range(1, 500))));
        for ($i = $sum = 0; $i < 10000; $i++) $sum += $i * $i % 7;
    }
}
function down($n) { return $n ? down($n - 1) : work(); }
usleep(200000);
$start = microtime(true);
down(30);
echo "took ", microtime(true) - $start, "\\n";
""",
}
# What stops make dear. Each runs between two readings of the clock.
HABITS = {
    "2,000 idle threads beside a loop": """
done = threading.Event()
for _ in range(2000): threading.Thread(target=done.wait).start()
for i in range(20_000_000): pass
done.set()
""",
    "a thread for each task of 0.1 ms": """
for _ in range(4000):
    thread = threading.Thread(target=sum, args=[range(8000)])
    thread.start()
    thread.join()
""",
}
PEERS = {
    "python3": ("py-spy", "record", "--rate", "999", "--format", "raw", "--output", "peer.out", "--"),
    "ruby": ("rbspy", "record", "--rate", "999", "--silent", "--no-drop-root", "--format", "collapsed",
             "--file", "peer.out", "--raw-file", "peer.raw", "--"),
}


def took(*argv: str) -> float:
    # py-spy fails when its program ends during a sample.
    return float(run("sh", "-c", '"$@" || true', "sh", *argv).stdout.split("took ")[1].split()[0])


def measure_habits(bench: Bench) -> None:
    for habit, source in HABITS.items():
        Path("program").write_text(f"import threading, time\nstart = time.perf_counter(){source}"
                                   "print('took', time.perf_counter() - start)")
        ways = (), (PERCH, "record", "-q", "--"), (tool("perf"), "record", "-qg", "-F999", "-opeer.data", "--")
        rounds = [[took(*before, "/usr/bin/python3", "program") for before in ways] for _ in range(RUNS)]
        alone, ours, theirs = (min(times) for times in zip(*rounds))
        bench.figure(f"python3, {habit}", ours / alone, "x alone",
                     f"{alone:.2f} s alone; {theirs / alone:.2f}x under perf, which reads no Python frames")


def measure(bench: Bench) -> None:
    with bench.part("Python's threads"):
        measure_habits(bench)
    for name, source in PROGRAMS.items():
        with bench.part(name):
            if not os.path.exists(f"/usr/bin/{name}"):
                raise Unavailable(f"{name} is not installed")
            Path("program").write_text(source)
            ways: dict[str, tuple[str, ...]] = {"alone": (), "perch": (PERCH, "record", "-q", "--")}
            with bench.part(f"{name}'s peer"):
                if name in PEERS:
                    ways["peer"] = (tool(PEERS[name][0]), *PEERS[name][1:])
            rounds = [[took(*before, f"/usr/bin/{name}", "program") for before in ways.values()] for _ in range(RUNS)]
            quickest: list[float] = [min(times) for times in zip(*rounds)]
            alone, *profiled = quickest
            ours, *theirs = (100 * (time / alone - 1) for time in profiled)
            bench.figure(f"{name}: slowdown at 999 Hz", ours, "%", f"{alone:.2f} s alone", at_most=5)
            for peer in theirs:
                bench.figure(f"{name}: that over what {PEERS[name][0]} adds", ours / peer, "x", f"it adds {peer:.1f}%",
                             at_most=0.5)
