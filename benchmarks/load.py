"""The rate that drill's generator holds, against what a bare aiohttp loop reaches, on one loopback server.

python benchmarks/load.py [--seconds N]
"""

import argparse
import asyncio
import multiprocessing
import socket
import time

import aiohttp

from podwright.drill.generator import KEEP_ALIVE, NEW, Orders
from podwright.drill.load import local_load
from podwright.drill.tally import count, pace
from podwright.drill.waiting import wait_for

WORKERS = 32
SHARES = (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3)
TARGET = 0.5


class Answering(asyncio.Protocol):
    """As cheap as a server can be in Python, so that the clients are what is measured."""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, request):
        self.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n")
        if b"Connection: close" in request:
            self.transport.close()


def serve(listener):
    async def forever():
        await (await asyncio.get_running_loop().create_server(Answering, sock=listener, backlog=4096)).serve_forever()

    asyncio.run(forever())


async def bare_rate(port, mode, seconds):
    """A closed loop that records nothing."""
    done, began = 0, time.monotonic()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=mode == NEW)) as session:

        async def work():
            nonlocal done
            while time.monotonic() - began < seconds:
                async with session.get(f"http://127.0.0.1:{port}/") as response:
                    await response.read()
                done += 1

        await asyncio.gather(*(work() for _ in range(WORKERS)))
    return done / (time.monotonic() - began)


def holds(port, mode, rate, seconds):
    """By drill's own standard: it would not say that it fell behind, and the answers kept up too."""
    orders = Orders("127.0.0.1", port, "GET / HTTP/1.1\r\nHost: x\r\n", rate, seconds, 1_000_000, modes=(mode,))
    with local_load(orders) as load:
        wait_for(lambda: load.finished, seconds + 30, load.require_alive)
    samples = load.samples()
    over = max(sample.start + sample.seconds for sample in samples) - load.started
    return not pace(samples).fell_behind and not count(samples).failed and over < seconds * 1.05


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=3, help="for each rate that is tried")
    seconds, ratios = parser.parse_args().seconds, []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.Process(target=serve, args=(listener,), daemon=True)
        server.start()
        port = listener.getsockname()[1]
        for mode in (NEW, KEEP_ALIVE):
            bare = asyncio.run(bare_rate(port, mode, seconds))
            ratios.append(next((share for share in reversed(SHARES) if holds(port, mode, bare * share, seconds)), 0))
            print(f"{mode:10}  aiohttp {bare:6,.0f}/s  drill {bare * ratios[-1]:6,.0f}/s  ratio {ratios[-1]:.2f}")
        server.terminate()
    raise SystemExit(min(ratios) < TARGET)


if __name__ == "__main__":
    main()
