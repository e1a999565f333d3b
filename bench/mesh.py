#!/usr/bin/env python3
"""Times a mesh whose nodes are in network namespaces, beside copying a jar and starting java. Needs root."""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path

from mesh_network import Network, Session, await_that, run

PROTOCOLS = Path(__file__).resolve().parent / "mesh_protocols"
HEALTHD = PROTOCOLS.parent.parent / "examples/healthd/protocol"
LOAD = PROTOCOLS.parent.parent / "java/probes/Load.java"
# Listens in the hub's namespace, and says when it has had so many reports.
COLLECTOR = """import socket, sys
reports = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
reports.bind(("10.0.0.254", 7401))
print(flush=True)
for _ in range(int(sys.argv[1])): reports.recv(100)
print(flush=True)"""


def row(what: str, measured: str, target: str = "", is_met: bool = False) -> None:
    verdict = f"{target}: {'met' if is_met else 'MISSED'}" if target else ""
    print(f"| {what} | {measured} | {verdict} |", flush=True)


def show(times: Collection[float]) -> str:
    return f"{statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})"


def cyclic(count: int) -> list[tuple[int, int]]:
    """A binary tree and a chain through its nodes, as in the healthd example."""
    return sorted({(near, far) for far in range(2, count + 1) for near in (far // 2, far - 1)})


def kilobytes(pid: int | str, *keys: str) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(keys))


def idle_memory(network: Network) -> None:
    """The template and its spare cell have namespaces of their own, so only the keeper is beside it."""
    node = network.nodes[-1]
    own = network.processes[node].pid
    everyone = run("ip", "netns", "pids", network.namespace(node)).split()
    private = sum(kilobytes(pid, "Anonymous:") for pid in everyone) / 1024
    total = private + (kilobytes(own, "Rss:") - kilobytes(own, "Anonymous:")) / 1024
    measured = f"{total:.1f} MB, of which {private:.1f} MB is not the program's file"
    row("Idle node and its keeper, resident", measured, "under 20 MB", total < 20)


def spread_once(network: Network, jar: Path, name: str) -> float:
    session, reported = network.session(name), set[str]()
    began = time.monotonic()
    network.inject(jar)
    while len(reported) < len(network.nodes):
        reported.add(json.loads(session.receive())["node"])
    took = time.monotonic() - began
    session.close()
    return took


def copy_and_start(network: Network, jar: Path) -> float:
    """The peer at its best: all nodes at once, with a local copy in place of scp and no login."""
    listen = [*network.within(0), sys.executable, "-c", COLLECTOR, str(len(network.nodes))]
    with subprocess.Popen(listen, stdout=subprocess.PIPE) as collector:
        assert collector.stdout
        collector.stdout.readline()
        began, started = time.monotonic(), []
        for node in network.nodes:
            copy = str(shutil.copy(jar, network.work / f"plain{node}.jar"))
            java = ["java", "-cp", copy, "Plain", str(network.work / "sensor"), "10.0.0.254", "7401"]
            started.append(subprocess.Popen([*network.within(node), *java], start_new_session=True))
        collector.stdout.readline()
        took = time.monotonic() - began
    for process in started:
        process.wait()
    return took


def renamed_healthd(network: Network, name: str) -> Path:
    source = Path(shutil.copytree(HEALTHD, network.work / name))
    manifest = source / "protocol.toml"
    manifest.write_text(manifest.read_text().replace('"healthd"', f'"{name}"'))
    return network.pack(source)


def upkeep(network: Network, name: str) -> None:
    """What healthd costs while it runs, from which the cost of a large mesh follows."""
    session, leaf, seconds = network.session(name), network.nodes[-1], 10
    time.sleep(2)

    def read() -> tuple[float, float, float]:
        return network.cpu_seconds(1), network.cpu_seconds(leaf), network.bytes_sent(leaf)

    before = read()
    time.sleep(seconds)
    server, own, sent = ((after - was) / seconds for was, after in zip(before, read(), strict=True))
    cell = network.status(leaf)["protocols"][0]["usage"]["peak_memory_bytes"] / 2**20
    row("healthd on a leaf", f"{own:.2%} of a processor, {sent:.0f} bytes/s sent, {cell:.1f} MB in its cell")
    row("healthd on the server", f"{server:.2%} of a processor")
    session.close()


def ask_once(network: Network, *question: str | Path) -> tuple[float, float, dict[str, str]]:
    """The times to the last answer and to the command's end, and each node's status."""
    words = ["protocol", "ask", "--json", "--key", network.work / "signer.key", "--node", network.folder(1), *question]
    command, statuses, answered = [*network.within(1), network.skep, *words], dict[str, str](), 0.0
    began = time.monotonic()
    with subprocess.Popen(command, env=network.env(0), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as asker:
        assert asker.stdout and asker.stderr
        for answer in map(json.loads, asker.stdout):
            statuses[answer["node"]] = answer["status"]
            if answer["status"] == "ok":
                answered = time.monotonic() - began
                if not re.fullmatch(r"load( \d+\.\d\d){3}\n", answer["output"]):
                    sys.exit(f"a wrong answer: {answer}")
        if not statuses:
            sys.exit(asker.stderr.read().decode())
    return answered, time.monotonic() - began, statuses


def form(network: Network, is_patient: bool) -> None:
    """Starts the nodes with no links, and joins them by tickets."""
    sensor = network.work / "sensor"
    sensor.write_text("45000\n")
    network.build([], f"read = {{ sensor = '{sensor}' }}")
    # The last node is to be cut off, and the shorter time-out of two ends holds.
    for node in network.nodes[:-1] if is_patient else []:
        network.edit(node, "format = 1", "link_timeout = '1m'")
    network.start()
    network.join(cyclic(len(network.nodes)))
    if not is_patient:
        network.command("warm")


def ask(network: Network, rounds: int, is_patient: bool) -> None:
    """The last node but one comes to trust another signer, and the last is cut off."""
    *willing, refusing, cut = network.nodes
    network.edit(refusing, network.signer, network.command("protocol", "key", network.work / "other.key"))
    network.command("node", "reload", "--node", network.folder(refusing))
    expected = {**{f"n{node}": "ok" for node in willing}, f"n{refusing}": "refused", f"n{cut}": "no-answer"}
    question: list[str | Path] = [LOAD, "--fact", "load", *(["--time", "2m"] if is_patient else [])]

    def timed() -> tuple[float, float]:
        answered, ended, statuses = ask_once(network, *question)
        if statuses != expected:
            sys.exit(f"wrong statuses: {sorted(statuses.items() ^ expected.items())}")
        await_that("it ends", lambda: not any(network.status(node)["protocols"] for node in network.nodes))
        # Until each node has cells made ahead again.
        time.sleep(2)
        return answered, ended

    network.drop(cut, "")
    row("The first question, as a node is cut off: the command ends", f"{timed()[1]:.2f} s")
    answered, ended = zip(*(timed() for _ in range(rounds)), strict=True)
    what = f"A probe's source to the last of {len(willing)} answers"
    row(what, show(answered), "1 s", statistics.median(answered) <= 1)
    row(f"The command ends, saying that n{refusing} refused and n{cut} did not answer", show(ended))
    began = time.monotonic()
    fleet = json.loads(network.command("node", "status", "--fleet", "--json", "--node", network.folder(1)))
    took = time.monotonic() - began
    if len(fleet["nodes"]) != cut - 1 or [node["name"] for node in fleet["unreached"]] != [f"n{cut}"]:
        sys.exit(f"a wrong survey: {fleet}")
    row("`skep node status --fleet`", f"{took * 1e3:.0f} ms")


def spread(network: Network, rounds: int) -> None:
    plain = network.work / "plain.jar"
    run("javac", "-d", network.work / "plain", PROTOCOLS / "Plain.java")
    run("jar", "cf", plain, "-C", network.work / "plain", ".")
    jars = [renamed_healthd(network, f"healthd{round}") for round in range(rounds)]
    idle_memory(network)
    ours, theirs = [], []
    for jar in jars:
        ours.append(spread_once(network, jar, jar.stem))
        if jar == jars[-1]:
            upkeep(network, jar.stem)
        network.revoke(jar)
        time.sleep(2)
        theirs.append(copy_and_start(network, plain))
    median, lead = statistics.median(ours), statistics.median(theirs) / statistics.median(ours)
    row(f"A new protocol reports from {len(network.nodes)} nodes", show(ours), "2 s", median <= 2)
    row("Copying a jar to each and starting java", f"{show(theirs)}, {lead:.1f}× as long", "10×", lead >= 10)


def relay(network: Network, rounds: int) -> None:
    limits = "limits = { cpu = '200%', bandwidth = '1G', rate = 10_000_000, burst = 100_000 }"
    network.build([(1, 2), (2, 3)], limits)
    jar = network.pack(PROTOCOLS / "relay")
    network.start()
    network.inject(jar)
    session = network.session("relay")

    def rate(count: int) -> float:
        began = time.monotonic()
        session.send(str(count).encode())
        if int(session.receive()) != count:
            sys.exit("capsules were lost")
        return count / (time.monotonic() - began)

    rate(1)
    # About two seconds a round.
    count = int(2 * rate(20_000))
    before = network.cpu_seconds(2)
    median = statistics.median(rate(count) for _ in range(rounds))
    each = (network.cpu_seconds(2) - before) / (rounds * count)
    row("Capsules a second through a node", f"{median:,.0f}", "100,000", median >= 100_000)
    row("That node's CPU for each capsule", f"{each * 1e6:.1f} µs")
    before = network.cpu_seconds(2)
    trip = statistics.median(1 / rate(1) for _ in range(500))
    each = (network.cpu_seconds(2) - before) / 1000
    row("One capsule at a time: two links and back", f"{trip * 1e3:.2f} ms; {each * 1e6:.0f} µs of a node's CPU each")


def listen(session: Session, seconds: float, fault: Callable[[], None]) -> dict[str, list[tuple[float, int]]]:
    """Each node's pulses, timed from the fault."""
    began, pulses = time.monotonic(), dict[str, list[tuple[float, int]]]()
    fault()
    while time.monotonic() - began < seconds:
        name, count = session.receive().decode().split()
        pulses.setdefault(name, []).append((time.monotonic() - began, int(count)))
    return pulses


def outage(session: Session, nodes: Collection[int], fault: Callable[[], None]) -> float:
    """The longest time for which any of the nodes goes unheard, in the 6 s after the fault."""
    pulses = listen(session, 6, fault)
    times = ([0, *(time for time, _ in pulses.get(f"n{node}", [])), 6] for node in nodes)
    return max(later - earlier for heard in times for earlier, later in pairwise(heard))


def heal(network: Network) -> None:
    nodes = network.nodes
    network.build(cyclic(len(nodes)), "")
    jar = network.pack(PROTOCOLS / "pulse")
    network.start()
    session = network.session("pulse")

    def drop_everywhere(packets: str | None) -> None:
        for node in nodes:
            network.drop(node, packets)

    def cut(*children: int) -> None:
        """Cuts the server off from these of its two children, and from no other."""
        addresses = ", ".join(f"10.0.0.{child}" for child in children)
        network.drop(1, f"ip saddr {{ {addresses} }}" if children else None)
        for child in (2, 3):
            network.drop(child, "ip saddr 10.0.0.1" if child in children else None)

    def report(what: str, took: float) -> None:
        row(what, f"{took:.2f} s", "3 s", took <= 3)

    drop_everywhere("numgen random mod 100 < 5")
    spread_time = outage(session, nodes, partial(network.inject, jar))
    row("At 5% loss: every node has the protocol, and reports", f"{spread_time:.2f} s")
    counts = [[count for _, count in heard] for heard in listen(session, 15, lambda: None).values()]
    share = sum(map(len, counts)) / sum(max(heard) - min(heard) + 1 for heard in counts)
    row("At 5% loss: reports that arrive", f"{share:.1%}", "works", len(counts) == len(nodes) and share > 0.99)
    listen(session, 1, partial(drop_everywhere, None))
    report("Healed after the server's link to a child is cut", outage(session, nodes, partial(cut, 2)))
    apart = listen(session, 8, partial(cut, 2, 3))
    if any(name != "n1" and heard[-1][0] > 5 for name, heard in apart.items()):
        sys.exit("the partition did not part the nodes")
    report("Healed after the server was cut off for 8 s", outage(session, nodes, cut))
    report("Healed after a child of the server is killed", outage(session, set(nodes) - {3}, partial(network.kill, 3)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skep", type=Path, default=Path("target/release/skep"))
    parser.add_argument("--nodes", type=int, default=50, choices=range(4, 251), metavar="N")
    parser.add_argument("--only", choices=["ask", "spread", "relay", "heal"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--patient", action="store_true", help="for `ask` as a test: time-outs that a busy machine keeps")
    args = parser.parse_args()
    print("| Measure | Result | Target |\n|---|---|---|")

    @contextmanager
    def mesh_of(count: int) -> Iterator[Network]:
        with tempfile.TemporaryDirectory() as work, Network(args.skep.resolve(), Path(work), count) as network:
            yield network

    if args.only in (None, "spread", "ask"):
        with mesh_of(args.nodes) as network:
            form(network, args.patient)
            if args.only != "ask":
                spread(network, args.rounds)
            if args.only != "spread":
                ask(network, args.rounds, args.patient)
    if args.only in (None, "relay"):
        with mesh_of(3) as network:
            relay(network, args.rounds)
    if args.only in (None, "heal"):
        with mesh_of(12) as network:
            heal(network)


if __name__ == "__main__":
    main()
