"""Has a release of skep write a server's folder and queue messages, for later releases to open.

Usage: make.py SKEP FOLDER. The tokens in FOLDER are made here, and open nothing else.
"""

import base64
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

SKEP, OUT = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
WORK = Path(tempfile.mkdtemp())
TOKENS = '[[token]]\nname = "course"\nsecret = "a-secret-made-for-this-test"\n'
DOUBLE = """public class Twice { public static void main(String[] a) throws Exception {
    System.out.println(2 * new java.util.Scanner(System.in).nextInt()); } }"""
FILES = """import java.nio.file.*;
public class Main { public static void main(String[] a) throws Exception {
    System.out.print(a[0] + Files.readString(Path.of("in/a.txt")) + System.getProperty("mode"));
    System.err.write(255); System.err.flush(); Files.write(Path.of("out.bin"), new byte[] {-1});
    try { Files.readString(Path.of("/etc/passwd")); } catch (Exception denied) {} } }"""
TEST = """class SumTest { @org.junit.jupiter.api.Test void adds() { assert Sum.of(1, 2) == 3; }
    @org.junit.jupiter.api.Test void fails() { throw new AssertionError("no"); } }"""
# Each is run to its end once, and left in the queue once.
JOBS: dict[str, tuple[str, dict[str, Any]]] = {
    "bash": (
        "/v1/run",
        {"language": "bash", "source": "echo a; echo b >&2", "merge_streams": True},
    ),
    "java": (
        "/v1/run",
        {
            "source": FILES,
            "files": {"in/a.txt": "é"},
            "args": ["one "],
            "jvm_options": ["-Dmode=x"],
            "compiler_options": ["-g"],
            "collect": ["out.bin"],
            "limits": {
                "time": "50s",
                "cpu": "40s",
                "memory": "200M",
                "disk": "8M",
                "threads": 99,
            },
            "timeline": True,
            "require_return": True,
        },
    ),
    "broken": ("/v1/run", {"source": "class Main {"}),
    "limited": (
        "/v1/run",
        {"language": "bash", "source": "yes", "limits": {"output": 10}},
    ),
    "cases": (
        "/v1/test",
        {
            "source": DOUBLE,
            "cases": [
                {"stdin": "2", "expected": "4"},
                {"name": "odd", "stdin": "3", "expected": "7"},
            ],
        },
    ),
    "tests": (
        "/v1/test",
        {
            "files": {
                "Sum.java": "class Sum { static int of(int a, int b) { return a + b; } }"
            },
            "tests": {"SumTest.java": TEST},
        },
    ),
    "check": ("/v1/check", {"source": DOUBLE}),
    "accepted": (
        "/submissions",
        {
            "language_id": 71,
            "source_code": "print(input())",
            "stdin": "7",
            "expected_output": "7",
        },
    ),
    "wrong": (
        "/submissions",
        {
            "language_id": 46,
            "source_code": "echo 1",
            "expected_output": "2",
            "number_of_runs": 2,
        },
    ),
}


def start(marker: str, *command: str | Path) -> tuple[subprocess.Popen[bytes], str]:
    """Gives the process, and the digits that follow the marker in its log."""
    log = WORK / f"{time.monotonic_ns()}.log"
    process = subprocess.Popen(command, cwd=WORK, stderr=log.open("w"))
    while not (found := re.search(marker + r"(\d*)\D", log.read_text())):
        assert process.poll() is None, log.read_text()
        time.sleep(0.1)
    return process, found[1]


def serve(*options: str) -> tuple[subprocess.Popen[bytes], str]:
    fixed = ["serve", "--cold", "--listen", "127.0.0.1:0", "--data", "data"]
    return start("http://127.0.0.1:", SKEP, *fixed, *options)


def call(
    path: str, body: Any = None, method: str = "", key: str = "", token: str = ""
) -> Any:
    headers = {"X-Auth-Token": token or (WORK / "data/token").read_text().strip()}
    headers |= {"Idempotency-Key": key} if key else {}
    data = None if body is None else json.dumps(body).encode()
    url = f"http://127.0.0.1:{port}{path}"
    request = urllib.request.Request(url, data, headers, method=method or None)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return json.loads(opener.open(request).read() or "null")


def submit(name: str, key: str) -> str:
    answer = call(JOBS[name][0] + "?wait=false", JOBS[name][1], key=key)
    return str(answer.get("id") or answer["token"])


def messages(stream: str) -> list[dict[str, str]]:
    """The subject and the base64 of each message in a JetStream stream."""
    found = []
    with socket.create_connection(("127.0.0.1", int(nats_port))) as connection:
        connection.sendall(b'CONNECT {"verbose":false}\r\nSUB reply 1\r\n')
        lines = connection.makefile("rb")
        for number in range(1, 20):
            ask = json.dumps({"seq": number})
            head = f"PUB $JS.API.STREAM.MSG.GET.{stream} reply {len(ask)}"
            connection.sendall(f"{head}\r\n{ask}\r\n".encode())
            reply = json.loads(next(line for line in lines if line.startswith(b"{")))
            if message := reply.get("message"):
                found.append({"subject": message["subject"], "base64": message["data"]})
    return found


os.environ.pop("SKEP_TOKEN", None)
server, port = serve()
finished = {}
for name in JOBS:
    job = call(f"/v1/jobs/{submit(name, 'finished-' + name)}?wait=true")
    finished[name] = {"job": job}
    if JOBS[name][0] == "/submissions":
        finished[name]["submission"] = call(f"/submissions/{job['id']}?fields=*")
sleeper = call("/v1/run?wait=false", {"language": "bash", "source": "sleep 99"})["id"]
finished["cancelled"] = {"job": call(f"/v1/jobs/{sleeper}/cancel", method="POST")}
deleted = call(
    "/v1/run", {"language": "bash", "source": "# DELETED-BEFORE-THE-UPGRADE"}
)["id"]
call(f"/v1/jobs/{deleted}", method="DELETE")
server.terminate()
server.wait()

# With so small a limit, NATS carries the job whole and its result in parts.
(WORK / "nats.conf").write_text("max_payload: 1500\n")
(WORK / "tokens.toml").write_text(TOKENS)
listen = ["-a", "127.0.0.1", "-p", "-1"]
nats, nats_port = start(
    "connections on 127.0.0.1:",
    "/usr/sbin/nats-server",
    "-c",
    "nats.conf",
    "-js",
    "-sd",
    "nats",
    *listen,
)
time.sleep(1)
os.environ["SKEP_TOKEN"] = (WORK / "data/token").read_text().strip()
server, port = serve("--nats", f"127.0.0.1:{nats_port}", "--config", "tokens.toml")
sent = call(
    "/v1/run?wait=false", {"language": "bash", "source": "printf %800s; date +%Y-%N"}
)["id"]
queued = {name: submit(name, "queued-" + name) for name in JOBS}
other = call("/v1/run?wait=false", JOBS["bash"][1], token=TOKENS.split('"')[3])["id"]
time.sleep(2)
# The queued jobs are left in SQLite's write-ahead log.
server.kill()
server.wait()
order = messages("SKEP_JOBS")
worker, _ = start(
    '"event":"job"', SKEP, "worker", "--cold", "--nats", f"127.0.0.1:{nats_port}"
)
result = messages("SKEP_PARTS") + messages("SKEP_RESULTS")
for process in (worker, nats):
    process.terminate()
    process.wait()

shutil.copytree(WORK / "data", OUT / "data")
shutil.copy(WORK / "tokens.toml", OUT)
printed = re.search(
    rb"\d{4}-\d{9}\n", b"".join(base64.b64decode(it["base64"]) for it in result)
)
assert printed and len(order) == 1
contents = {
    "requests": {
        name: {"path": path, "body": body} for name, (path, body) in JOBS.items()
    },
    "finished": finished,
    "queued": queued,
    "other_token": other,
    "nats": {
        "job": sent,
        "order": order,
        "result": result,
        "printed": printed[0].decode(),
    },
}
(OUT / "contents.json").write_text(
    json.dumps(contents, indent=1, ensure_ascii=False) + "\n"
)
shutil.rmtree(WORK)
