"""Waits in known places, and prints how many nanoseconds each took."""
import asyncio
import sys
import threading
import time


def long_nap():
    time.sleep(0.3)


def other_nap():
    time.sleep(0.15)


def short_naps():
    for _ in range(100):
        time.sleep(0.004)


def hog():
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        pass


def contend():
    threads = [threading.Thread(target=hog) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


async def fetch(seconds):
    await asyncio.sleep(seconds)


async def slow_request():
    await fetch(0.9)


async def quick_request():
    await fetch(0.3)


async def brief_request():
    await fetch(0.15)


async def serve():
    await asyncio.gather(slow_request(), quick_request(), quick_request(), brief_request())


def tasks():
    asyncio.run(serve())


for name in sys.argv[1:]:
    start = time.monotonic_ns()
    globals()[name]()
    print(name, time.monotonic_ns() - start)
