"""Nodes of a mesh, each in a network namespace of its own, joined by a bridge in one more."""

import json
import os
import socket
import struct
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self


def run(*command: str | Path, feed: str | None = None, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, input=feed, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))}: {done.stderr}")
    return done.stdout.strip()


def await_that(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 600
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit(f"never happened: {what}")
        time.sleep(0.2)


class Session:
    """A connection to a node's socket. `request` is a verb and its argument."""

    def __init__(self, folder: Path, request: bytes) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(120)
        self.socket.connect(str(folder / "node.sock"))
        self.reader = self.socket.makefile("rb")
        self.send(b"\1" + request)
        self.answer = self.receive()[1:]

    def send(self, message: bytes) -> None:
        self.socket.sendall(struct.pack(">I", len(message)) + message)

    def receive(self) -> bytes:
        (length,) = struct.unpack(">I", self.reader.read(4))
        return self.reader.read(length)

    def close(self) -> None:
        self.reader.close()
        self.socket.close()


class Network:
    """Nodes are numbered from 1. Nothing here is joined to the host's network."""

    def __init__(self, skep: Path, work: Path, count: int) -> None:
        self.skep, self.work, self.nodes = skep, work, range(1, count + 1)
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        self.made: list[int] = []
        self.keys: dict[int, str] = {}
        self.signer = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for node in list(self.processes):
            self.kill(node)
        for node in self.made:
            subprocess.run([*self.within(node), self.skep, "stop"], env=self.env(node), capture_output=True, check=False)
            run("ip", "netns", "delete", self.namespace(node))

    def build(self, links: Iterable[tuple[int, int]], policy: str) -> None:
        for node in [0, *self.nodes]:
            run("ip", "netns", "add", self.namespace(node))
            self.made.append(node)
        hub = ["link add hub type bridge", "address add 10.0.0.254/24 dev hub", "link set hub up"]
        for node in self.nodes:
            hub += [f"link add name port{node} type veth peer name wire netns {self.namespace(node)}"]
            hub += [f"link set port{node} master hub up"]
        run(*self.within(0), "ip", "-batch", "-", feed="\n".join(hub))
        self.signer = self.command("protocol", "key", self.work / "signer.key")
        for node in self.nodes:
            own = f"address add 10.0.0.{node}/24 dev wire\nlink set wire up"
            run(*self.within(node), "ip", "-batch", "-", feed=own)
            options = ["--name", f"n{node}", "--listen", f"10.0.0.{node}:7400", "--trust", self.signer, "--facts"]
            self.keys[node] = self.command("node", "init", "--node", self.folder(node), *options)
            self.configure(node, policy)
        for pair in links:
            for near, far in (pair, pair[::-1]):
                table = f"name = 'n{far}'\nkey = '{self.keys[far]}'\naddress = '10.0.0.{far}:7400'"
                self.configure(near, f"[[neighbour]]\n{table}")

    def start(self) -> None:
        """A few at a time, since each warms a template of its own."""
        for node in self.nodes:
            command = [*self.within(node), str(self.skep), "node", "run", "--node", str(self.folder(node))]
            with (self.work / f"n{node}.log").open("w") as log:
                self.processes[node] = subprocess.Popen(command, env=self.env(node), stderr=log, start_new_session=True)
            if node > 5:
                await_that("a node starts", (self.folder(node - 5) / "node.sock").exists)
        await_that("all start", lambda: all((self.folder(node) / "node.sock").exists() for node in self.nodes))
        self.await_links()

    def join(self, links: Iterable[tuple[int, int]]) -> None:
        """Links running nodes as their owners would. Each command runs in its node's namespace."""
        for near, far in links:
            ticket = self.command("node", "invite", "--node", self.folder(near), at=near)
            self.command("node", "join", "--node", self.folder(far), ticket, at=far)
        self.await_links()

    def await_links(self) -> None:
        await_that("links come up", lambda: all(link["up"] for node in self.nodes for link in self.status(node)["links"]))

    def kill(self, node: int) -> None:
        process = self.processes.pop(node)
        process.kill()
        process.wait()

    def drop(self, node: int, packets: str | None) -> None:
        """Silently drops the packets for a node that match an nftables expression; None for none."""
        rule = f"{packets} drop;" if packets is not None else ""
        chain = f"chain faults {{ type filter hook input priority 0; {rule} }}"
        run(*self.within(node), "nft", "-f", "-", feed=f"flush ruleset\ntable ip bench {{\n{chain}\n}}\n")

    def pack(self, source: Path) -> Path:
        jar = self.work / f"{source.name}.jar"
        self.command("protocol", "pack", source, "--out", jar)
        self.command("protocol", "sign", jar, "--key", self.work / "signer.key", "--read", "sensor")
        return jar

    def inject(self, jar: Path) -> None:
        self.command("protocol", "inject", jar, "--node", self.folder(1))

    def revoke(self, jar: Path) -> None:
        self.command("protocol", "revoke", jar, "--key", self.work / "signer.key", "--node", self.folder(1))
        await_that("it ends", lambda: not any(self.status(node)["protocols"] for node in self.processes))

    def session(self, protocol: str) -> Session:
        return Session(self.folder(1), f"s{protocol}\nserver".encode())

    def status(self, node: int) -> Any:
        session = Session(self.folder(node), b"?")
        session.close()
        return json.loads(session.answer)

    def cpu_seconds(self, node: int) -> float:
        """Of a node's process and of its protocols' cells."""
        threads = Path(f"/proc/{self.processes[node].pid}/task").iterdir()
        own = sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9
        return own + sum(int(protocol["usage"]["cpu_ms"]) for protocol in self.status(node)["protocols"]) / 1e3

    def bytes_sent(self, node: int) -> int:
        lines = Path(f"/proc/{self.processes[node].pid}/net/dev").read_text().splitlines()
        return next(int(line.split()[9]) for line in lines if "wire:" in line)

    def command(self, *words: str | Path, at: int = 0) -> str:
        return run(*self.within(at), self.skep, *words, env=self.env(at))

    def configure(self, node: int, text: str) -> None:
        with (self.folder(node) / "node.toml").open("a") as file:
            print(text, file=file)

    def edit(self, node: int, old: str, new: str) -> None:
        file = self.folder(node) / "node.toml"
        file.write_text(file.read_text().replace(old, new))

    def folder(self, node: int) -> Path:
        return self.work / f"n{node}"

    def env(self, node: int) -> dict[str, str]:
        """With one cache, only the first node would verify a protocol's classes."""
        own = {"SKEP_RUNTIME_DIR": self.work / f"run{node}", "XDG_CACHE_HOME": self.work / f"cache{node}"}
        return {**os.environ, **{name: str(folder) for name, folder in own.items()}}

    def namespace(self, node: int) -> str:
        return f"skep-{self.work.name}-{node}"

    def within(self, node: int) -> list[str]:
        return ["nsenter", f"--net=/run/netns/{self.namespace(node)}"]
