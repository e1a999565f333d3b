"""Jobs over three workers in network namespaces, with kills and a partition. It needs root."""

import asyncio
import collections
import ctypes
import json
import os
import subprocess
import time

from serve_rig import Rig, Started, source, verdict

CLONE_NEWNET = 0x40000000
CLIENTS = 32
PARTITION_SECONDS = 25
# What happens to which worker, once this part of the jobs is done.
MISHAPS = [(0.1, "kill", 0), (0.25, "kill", 1), (0.4, "cut", 2), (0.7, "kill", 2), (0.85, "kill", 0)]


def ip(words: str) -> None:
    subprocess.run(["ip", *words.split()], check=True)


def wire(rig: Rig) -> list[str]:
    """Moves this process to a namespace of its own, with a link to each of three others."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
        raise SystemExit("making a network namespace needs root")
    ip("link set lo up")
    names = [f"skep-bench-{os.getpid()}-{n}" for n in range(3)]
    for n, name in enumerate(names):
        ip(f"netns add {name}")
        rig.stack.callback(ip, f"netns delete {name}")
        ip(f"link add to{n} up type veth peer name hub netns {name}")
        ip(f"address add 10.77.{n}.1/24 dev to{n}")
        ip(f"-n {name} address add 10.77.{n}.2/24 dev hub")
        ip(f"-n {name} link set hub up")
    return names


async def cluster(rig: Rig, count: int) -> None:
    names = wire(rig)
    store = str(rig.folder / "nats")
    rig.start("nats", ["/usr/sbin/nats-server", "-js", "-sd", store], "Server is ready")
    server = rig.serve("--nats", "127.0.0.1:4222")

    def start(n: int) -> Started:
        enter = ["nsenter", f"--net=/run/netns/{names[n]}"]
        words = [rig.skep, "worker", "--slots", "1", "--nats", f"10.77.{n}.1:4222"]
        return rig.start(f"worker{n}", enter + words, '"ready"')

    workers = [start(n) for n in range(3)]
    (text, printed), numbers = source(1), iter(range(count))
    results: dict[str, object] = {}
    right, began = 0, time.monotonic()

    async def submit() -> None:
        nonlocal right
        client = await server.connect()
        for number in numbers:
            status, job = await client.ask("/v1/run?wait=false", {"source": text, "stdin": f"{number} "})
            assert status == 202, job
            _, job = await client.ask(f"/v1/jobs/{job['id']}?wait=true")
            results[job["id"]] = job
            right += job.get("stdout") == f"{number} {printed}"

    async def disturb() -> None:
        for part, mishap, n in MISHAPS:
            while len(results) < part * count:
                await asyncio.sleep(0.05)
            if mishap == "kill":
                workers[n].process.kill()
                workers[n] = await asyncio.to_thread(start, n)
            else:
                ip(f"link set to{n} down")
                await asyncio.sleep(PARTITION_SECONDS)
                ip(f"link set to{n} up")

    await asyncio.gather(disturb(), *(submit() for _ in range(CLIENTS)))
    took, client = time.monotonic() - began, await server.connect()
    changed = sum([(await client.ask(f"/v1/jobs/{id}"))[1] != job for id, job in results.items()])
    lines = map(json.loads, (rig.folder / "server.log").read_text().splitlines())
    finished = [line for line in lines if line["event"] == "job"]
    twice = sum(n > 1 for n in collections.Counter(line["id"] for line in finished).values())
    delayed = sum(line["waited_ms"] + line["ran_ms"] > 9000 for line in finished)
    print("| Jobs | Right | Took over 9 s | Finished twice | Changed later | Time | None lost |")
    print("|---:|---:|---:|---:|---:|---:|---|")
    is_met = right == count and not twice and not changed
    print(f"| {count} | {right} | {delayed} | {twice} | {changed} | {took:.0f} s | {verdict(is_met)} |")
