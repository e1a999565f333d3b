#!/usr/bin/env python3
"""Times `skep monitor --format` on a seeded log of each shipped format, at two sizes, and checks the alerts."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

LEAST_RATE = 1_000_000
START = 1_715_938_200
LINES_A_SECOND = 200
# Every so many lines, one violates the rule whose alerts are counted.
EVERY = 50_000
# Lines are drawn from so many, and only their time is new. That is more than any window holds.
DISTINCT = 70_001

Template = Callable[[random.Random, int, bool], str]


def address(rng: random.Random) -> str:
    return f"10.{rng.randrange(4)}.{rng.randrange(256)}.{rng.randrange(20)}"


def web(rng: random.Random, n: int, violates: bool) -> str:
    url = "/.env" if violates else f"/shop/items/{rng.randrange(5000)}?ref=list&page={rng.randrange(9)}"
    status = 200 if violates else rng.choices([200, 304, 404, 401, 500], [880, 70, 45, 4, 1])[0]
    agent = f"Mozilla/5.0 (X11; Linux x86_64; rv:{100 + n % 30}.0) Gecko/20100101 Firefox/{100 + n % 30}.0"
    request = f'"GET {url} HTTP/1.1" {status} {rng.randrange(50000)}'
    return f'{address(rng)} - - [@CLF@] {request} "https://shop.example/list" "{agent}"'


def sshd_message(rng: random.Random, violates: bool) -> str:
    user, place = f"user{rng.randrange(500)}", f"{address(rng)} port {rng.randrange(30000, 60000)}"
    usual = [
        f"Failed password for {user} from {place} ssh2",
        f"Failed password for invalid user {user} from {place} ssh2",
        f"Invalid user {user} from {place}",
        f"Accepted publickey for {user} from {place} ssh2: ED25519 SHA256:{rng.getrandbits(172):043x}",
        f"pam_unix(sshd:session): session opened for user {user}(uid=1000) by (uid=0)",
        f"Received disconnect from {place}:11: Bye Bye [preauth]",
        f"Disconnected from authenticating user {user} {place} [preauth]",
    ]
    return f"Accepted password for root from {place} ssh2" if violates else rng.choice(usual)


def sshd(rng: random.Random, n: int, violates: bool) -> str:
    return f"@ISO@+00:00 gateway sshd[{n}]: {sshd_message(rng, violates)}"


def journal(rng: random.Random, n: int, violates: bool) -> str:
    boot, machine = f"{7**45:032x}", f"{5**55:032x}"
    fields = {
        "__CURSOR": f"s={machine};i={n:x};b={boot};m={n * 977:x};t={n * 991:013x};x={rng.getrandbits(64):016x}",
        "__REALTIME_TIMESTAMP": "@MICROS@",
        "__MONOTONIC_TIMESTAMP": str(n * 977),
        "_BOOT_ID": boot,
        "_MACHINE_ID": machine,
        "_HOSTNAME": "gateway",
        "_TRANSPORT": "syslog",
        "PRIORITY": "6",
        "SYSLOG_FACILITY": "4",
        "SYSLOG_IDENTIFIER": "sshd",
        "SYSLOG_PID": str(n),
        "SYSLOG_TIMESTAMP": "May 17 09:30:00 ",
        "MESSAGE": sshd_message(rng, violates),
        "_PID": str(n),
        "_UID": "0",
        "_GID": "0",
        "_COMM": "sshd",
        "_EXE": "/usr/sbin/sshd",
        "_CMDLINE": '"sshd: root [priv]"',
        "_CAP_EFFECTIVE": "1ffffffffff",
        "_SYSTEMD_CGROUP": "/system.slice/ssh.service",
        "_SYSTEMD_UNIT": "ssh.service",
        "_SYSTEMD_SLICE": "system.slice",
        "_SYSTEMD_INVOCATION_ID": boot,
        "_RUNTIME_SCOPE": "system",
        "_SOURCE_REALTIME_TIMESTAMP": "@MICROS@",
    }
    return json.dumps(fields, separators=(",", ":"))


def auditd(rng: random.Random, n: int, violates: bool) -> str:
    program, ids = f"/usr/bin/tool{rng.randrange(200)}", "uid=1000 gid=1000 euid=1000 suid=1000 fsuid=1000"
    call = f"arch=c000003e syscall=59 success=yes exit=0 a0={rng.getrandbits(47):x} a1=55d0 a2=55e8 a3=0 items=2"
    process = f"ppid={n} pid={n + 1} auid=1000 {ids} egid=1000 sgid=1000 fsgid=1000 tty=pts0 ses=3"
    file = "dev=08:01 mode=0100755 ouid=0 ogid=0 rdev=00:00 nametype=NORMAL cap_fp=0 cap_fi=0 cap_fe=0 cap_fver=0"
    records = [
        ("SYSCALL", f'{call} {process} comm="tool" exe="{program}" subj=unconfined key="exec"'),
        ("EXECVE", f'argc=2 a0="{program}" a1="file{rng.randrange(9999)}"'),
        ("CWD", 'cwd="/home/ann/work"'),
        ("PATH", f'item=0 name="{program}" inode={n} {file}'),
        ("PROCTITLE", f"proctitle={f'{program} -v'.encode().hex().upper()}"),
    ]
    added = f"pid=9 uid=0 auid=0 ses=1 msg='op=adding user id={n} exe=\"/usr/sbin/useradd\" addr=? res=success'"
    kind, rest = ("ADD_USER", added) if violates else records[n % len(records)]
    return f"type={kind} msg=audit(@EPOCH@:{n // len(records)}): {rest}"


def kubernetes(rng: random.Random, n: int, violates: bool) -> str:
    user, space = f"system:serviceaccount:team{rng.randrange(50)}:app", f"team{rng.randrange(50)}"
    resource = "clusterrolebindings" if violates else rng.choice(["pods", "leases", "configmaps", "secrets"])
    name, is_done = f"app-{rng.randrange(2000)}", violates or n % 2 == 1
    event: dict[str, object] = {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "level": "Metadata",
        "auditID": f"{rng.getrandbits(144):036x}",
        "stage": "ResponseComplete" if is_done else "RequestReceived",
        "requestURI": f"/api/v1/namespaces/{space}/{resource}/{name}",
        "verb": "create" if violates else rng.choice(["get", "list", "update"]),
        "user": {"username": user, "groups": ["system:serviceaccounts", "system:authenticated"]},
        "sourceIPs": [address(rng)],
        "userAgent": "app/v1.30.0 (linux/amd64) kubernetes/0123abc",
        "objectRef": {"resource": resource, "namespace": space, "name": name, "apiVersion": "v1"},
        "requestReceivedTimestamp": "@ISO@Z",
        "stageTimestamp": "@ISO@Z",
    }
    if is_done:
        reason = f'RBAC: allowed by RoleBinding "app/{space}" of Role "app" to ServiceAccount "app/{space}"'
        event["responseStatus"] = {"metadata": {}, "code": 200}
        event["annotations"] = {"authorization.k8s.io/decision": "allow", "authorization.k8s.io/reason": reason}
    return json.dumps(event, separators=(",", ":"))


FORMATS: dict[str, tuple[Template, str]] = {
    "nginx": (web, "web-secret-served"),
    "apache": (web, "web-secret-served"),
    "sshd": (sshd, "ssh-root-password"),
    "sshd-journal": (journal, "ssh-root-password"),
    "auditd": (auditd, "audit-account-added"),
    "kubernetes": (kubernetes, "k8s-cluster-role-bound"),
}


@cache
def date(pattern: str, second: int) -> str:
    return time.strftime(pattern, time.gmtime(second))


STAMPS: dict[str, Callable[[int, int], str]] = {
    "@CLF@": lambda second, _: date("%d/%b/%Y:%H:%M:%S +0000", second),
    "@ISO@": lambda second, micros: f"{date('%Y-%m-%dT%H:%M:%S', second)}.{micros:06}",
    "@MICROS@": lambda second, micros: f"{second}{micros:06}",
    "@EPOCH@": lambda second, micros: f"{second}.{micros // 1000:03}",
}


def write(path: Path, template: Template, lines: int) -> None:
    rng = random.Random(1)
    pool = [template(rng, n, False) + "\n" for n in range(min(lines, DISTINCT))]
    mark, stamp = next((mark, stamp) for mark, stamp in STAMPS.items() if mark in pool[0])
    with path.open("w") as log:
        for n in range(lines):
            line = template(rng, n, True) + "\n" if n % EVERY == 0 else pool[n % len(pool)]
            second, part = divmod(n, LINES_A_SECOND)
            log.write(line.replace(mark, stamp(START + second, part * 1_000_000 // LINES_A_SECOND)))


def measure(skep: str, name: str, log: Path, lines: int) -> tuple[float, float]:
    """Lines for each second of CPU, and peak MiB."""
    with tempfile.NamedTemporaryFile() as usage, tempfile.TemporaryFile() as output:
        command = ["/usr/bin/time", "-qo", usage.name, "-f", "%M", skep, "monitor", "--format", name, "--log", str(log)]
        child = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, used = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        found = output.read().count(f"rule {FORMATS[name][1]} is violated".encode())
        if (child.returncode, found) != (1, -(-lines // EVERY)):
            sys.exit(f"{name} ended with {child.returncode}, and gave {found} alerts")
        return lines / (used.ru_utime + used.ru_stime), int(usage.read()) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skep", default="target/release/skep", type=os.path.abspath)
    parser.add_argument("--data", type=Path, default=Path("target/monitor-workloads"))
    parser.add_argument("--lines", type=int, nargs=2, default=[200_000, 2_000_000])
    parser.add_argument("--only", nargs="+", choices=FORMATS, default=FORMATS)
    args = parser.parse_args()
    args.data.mkdir(parents=True, exist_ok=True)
    print("| Format | Bytes a line | Million lines a CPU second | MiB | Target |\n|---|--:|--:|--:|---|")
    for name in args.only:
        template, results = FORMATS[name][0], []
        for lines in args.lines:
            log = args.data / f"{template.__name__}-{lines}.log"
            if not log.exists():
                write(log.with_suffix(".part"), template, lines)
                log.with_suffix(".part").rename(log)
            results.append(max(measure(args.skep, name, log, lines) for _ in range(3)))
        memory = " / ".join(f"{size:.1f}" for _, size in results)
        rates = " / ".join(f"{rate / 1e6:.2f}" for rate, _ in results)
        met = "met" if results[-1][0] >= LEAST_RATE else "missed"
        print(f"| {name} | {log.stat().st_size // lines} | {rates} | {memory} | {met} |", flush=True)
    print(f"\nOn {args.lines[0]:,} / {args.lines[1]:,} lines, {LINES_A_SECOND} to a second. The best of three runs.")


if __name__ == "__main__":
    main()
