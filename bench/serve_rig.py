"""What the server's benchmarks share: child processes, sources and a small HTTP client."""

import asyncio
import itertools
import json
import os
import re
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOKEN = "benchmark-secret-token"
SERIAL = itertools.count()


@dataclass
class Rig:
    """Everything that it starts is ended when `stack` closes."""

    skep: str
    folder: Path
    stack: ExitStack

    def environment(self, machine: str) -> dict[str, str]:
        runtime = str(self.folder / f"run-{machine}")
        return {**os.environ, "SKEP_TOKEN": TOKEN, "SKEP_RUNTIME_DIR": runtime}

    def start(self, machine: str, words: list[str], ready: str) -> "Started":
        """Starts a program, and waits until its log matches `ready`."""
        log, environment = self.folder / f"{machine}.log", self.environment(machine)
        with log.open("w") as sink:
            process = subprocess.Popen(words, stdout=sink, stderr=sink, env=environment)
        self.stack.callback(subprocess.run, [self.skep, "stop"], env=environment)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        while not (found := re.search(ready, log.read_text())):
            if process.poll() is not None:
                raise SystemExit(log.read_text())
            time.sleep(0.1)
        return Started(process, found)

    def command(self, *words: str) -> str:
        """Runs `skep` with the server's templates."""
        environment = self.environment("server")
        return subprocess.check_output([self.skep, *words], env=environment, input="", text=True)

    def serve(self, *options: str) -> "Started":
        data = str(self.folder / "data")
        words = [self.skep, "serve", "--listen", "127.0.0.1:0", "--data", data, *options]
        return self.start("server", words, r'(?s)http://127\.0\.0\.1:(\d+).*"event":"ready"')


@dataclass
class Started:
    process: "subprocess.Popen[bytes]"
    found: re.Match[str]

    async def connect(self) -> "Client":
        return Client(*await asyncio.open_connection("127.0.0.1", int(self.found[1])))


@dataclass
class Client:
    """One connection, kept alive. It is lean because it shares the server's cores."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def ask(self, path: str, body: Any = None) -> tuple[int, Any]:
        method, data = ("GET", b"") if body is None else ("POST", json.dumps(body).encode())
        head = f"{method} /{TOKEN}{path} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(data)}\r\n\r\n"
        self.writer.write(head.encode() + data)
        reply = await self.reader.readuntil(b"\r\n\r\n")
        length = int(reply.split(b"content-length:")[1].split()[0])
        return int(reply[9:12]), json.loads(await self.reader.readexactly(length))


def source(methods: int) -> tuple[str, str]:
    """A program that no cache has seen, and what it prints after echoing its input."""
    serial = next(SERIAL)
    steps = "".join(
        f"""
    static long step{n}(long sum) {{
        Map<String, Integer> counts = new TreeMap<>();
        for (String word : "a b a c".split(" ")) counts.put(word, counts.getOrDefault(word, 0) + 1);
        return sum + counts.size();
    }}"""
        for n in range(methods)
    )
    calls = "".join(f"sum = step{n}(sum); " for n in range(methods))
    text = f"""import java.util.*;
public class Main {{{steps}
    public static void main(String[] args) throws Exception {{
        long sum = {serial}; {calls}
        System.in.transferTo(System.out);
        System.out.println(sum);
    }}
}}
"""
    return text, f"{serial + 3 * methods}\n"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"
