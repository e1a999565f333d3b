#!/usr/bin/env python3
"""Compares `skep flow` with NuSMV, for verdicts and speed, and the guard with nginx."""

import argparse
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from typing import NamedTuple

from flow_inputs import ROOT, Wizard, formula, tangle

SIZES = ["10x2", "100x24", "1000x8", "1000x32", "10000x32", "100000x8", "100000x32"]
PEER_STATES = 1000  # past this, NuSMV takes too long
FORMULAS_PER_FLOW = 20
DRAWN_STATES = 2000
BACK_STATES = 30  # the cost grows exponentially


def run(*command: str | Path) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    elapsed = time.perf_counter() - start
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"{command} failed: {done.stderr}")
    return elapsed, done.stdout


def options(flag: str, values: list[str]) -> list[str]:
    return [f"{flag}={value}" for value in values]


def our_verdicts(report: str) -> list[bool]:
    return [spec["holds"] for spec in json.loads(report)["specs"]]


def nusmv(program: str, model: Path, *flags: str) -> tuple[float, list[bool]]:
    """NuSMV is spared its counterexamples, which take it far longer than its verdicts."""
    # Left to itself, it would check the formulas in an order of its own.
    script = model.with_suffix(".commands")
    script.write_text("unset use_coi_size_sorting\ngo\ncheck_ctlspec\ncheck_ltlspec\nquit\n")
    elapsed, output = run(program, "-dcx", *flags, "-source", script, model)
    words = re.findall(r"^-- specification .* is (\w+)$", output, re.MULTILINE)
    return elapsed, [word == "true" for word in words]


def mark(met: bool) -> str:
    return "met" if met else "MISSED"


def verdicts(args: argparse.Namespace, folder: Path) -> None:
    """Half the models for NuSMV come from `skep flow smv`, and half from the generator."""
    xml, smv = folder / "random.xml", folder / "random.smv"
    compared = held = differing = 0
    rng = Random(args.seed)
    while compared < args.formulas:
        linear, own_model = rng.random() < 0.5, rng.random() < 0.5
        wizard = Wizard(rng.randint(4, 25), 3, rng.randrange(10**9))
        text = "\n".join(wizard.xml())
        atoms = [f"state = {state.id}" for state in wizard.states[:5]]
        atoms += ["state = done", *wizard.variables]
        flags = []
        if own_model:
            text, atoms = tangle(rng, xml.stem)
            flags = ["--recursion=1", f"--back={rng.choice(['deny', 'deny', 'allow'])}"]
        xml.write_text(text)
        specs = [formula(rng, atoms, linear, rng.randint(1, 4)) for _ in range(FORMULAS_PER_FLOW)]
        fair = [" | ".join(rng.sample(atoms, 2)) for _ in range(rng.choice([0, 0, 1, 2]))]
        flags += options("--fair", fair) + options("--ltl" if linear else "--spec", specs)
        check = [args.skep, "flow", "check", "--json", xml, *flags]
        ours = subprocess.run(check, capture_output=True, text=True, check=False)
        if "no run meets the fairness" in ours.stderr:
            continue
        if ours.returncode == 2:
            sys.exit(f"{ours.stderr}\n{text}")
        lines = [*wizard.smv(), *(f"FAIRNESS {condition}" for condition in fair)]
        lines += [f"{'LTLSPEC' if linear else 'CTLSPEC'} {spec}" for spec in specs]
        written = run(args.skep, "flow", "smv", xml, *flags)[1] if own_model else "\n".join(lines)
        smv.write_text(written + "\n")
        theirs = nusmv(args.nusmv, smv)[1]
        for spec, one, other in zip(specs, our_verdicts(ours.stdout), theirs, strict=True):
            compared, held, differing = compared + 1, held + one, differing + (one != other)
            if one != other:
                print(f"skep says {one} of {spec} with {fair}, on:\n{text}", file=sys.stderr)
    print("| Formulas | Hold | Differ from NuSMV | Target: none |\n|---|---|---|---|")
    print(f"| {compared} | {held} | {differing} | {mark(differing == 0)} |\n")


def speed(args: argparse.Namespace, folder: Path) -> None:
    xml, smv = folder / "wizard.xml", folder / "wizard.smv"
    print("| States | Variables | skep | NuSMV -df | Ratio | Target |\n|---|---|---|---|---|---|")
    for size in args.sizes:
        states, variables = map(int, size.split("x"))
        wizard = Wizard(states, variables, args.seed)
        xml.write_text("\n".join(wizard.xml()))
        check = [args.skep, "flow", "check", "--json", xml, *options("--spec", wizard.specs())]
        ours, report = min(run(*check) for _ in range(3))
        row = f"| {states} | {variables} | {ours:.3f} s |"
        if states > PEER_STATES:
            print(f"{row} not run | | seconds: {mark(ours < 10)} |")
            continue
        smv.write_text("\n".join([*wizard.smv(), *(f"CTLSPEC {s}\n" for s in wizard.specs())]))
        theirs, answers = min(nusmv(args.nusmv, smv, "-df") for _ in range(3))
        if answers != our_verdicts(report):
            sys.exit(f"the verdicts differ on {size}")
        target = 10 if states == PEER_STATES else 1
        print(
            f"{row} {theirs:.3f} s | {theirs / ours:.0f} | {target}: {mark(theirs >= target * ours)} |"
        )
    print()


def interfaces(args: argparse.Namespace, folder: Path) -> None:
    """Each command and kind of output, on wizards other than those of `speed`."""
    sizes, xml = (100, 1000, 10_000), folder / "wizard.xml"
    ltl = options("--ltl", ["G (state = done -> O state = s1)", "F state = done", "G (v0 -> F !v0)"])
    rows: dict[str, list[str]] = {}
    for states in sizes:
        wizard = Wizard(states, 8, args.seed + 100)
        xml.write_text("\n".join(wizard.xml()))
        ctl = options("--spec", wizard.specs())
        ways = {
            "`check`, defects only": ["check"],
            "`check`, six CTL formulas": ["check", *ctl],
            "the same, `--json`": ["check", "--json", *ctl],
            "the same, `--sarif`": ["check", "--sarif", *ctl],
            "the same, `--fair`": ["check", "--fair=v1", *ctl],
            "`check`, three LTL formulas": ["check", *ltl],
            "`smv`": ["smv", *ctl],
        }
        for name, words in ways.items():
            took, _ = min(run(args.skep, "flow", *words, xml) for _ in range(2))
            rows.setdefault(name, []).append(f"{took * 1e3:,.0f} ms")
        drawn = f"{run(args.skep, 'flow', 'draw', xml)[0] * 1e3:,.0f} ms" if states <= DRAWN_STATES else "refused"
        rows.setdefault("`draw`", []).append(drawn)
    print(f"| Command | {' | '.join(f'{states:,} states' for states in sizes)} |\n|---|{'--:|' * len(sizes)}")
    print(*(f"| {name} | {' | '.join(cells)} |" for name, cells in rows.items()), sep="\n")
    wizard = Wizard(BACK_STATES, 8, args.seed + 100)
    xml.write_text("\n".join(wizard.xml()))
    took, _ = run(args.skep, "flow", "check", "--back=allow", *options("--spec", wizard.specs()), xml)
    print(f"\nWith `--back allow`, the six formulas take {took * 1e3:,.0f} ms on {BACK_STATES} states.\n")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def server(core: int, port: int, *command: str | Path) -> Iterator[None]:
    with subprocess.Popen(
        ["taskset", "-c", str(core), *command], stderr=subprocess.DEVNULL
    ) as child:
        try:
            while child.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield
        finally:
            child.terminate()


def nginx(folder: Path, port: int, http: str, location: str) -> list[str | Path]:
    conf = folder / f"{port}.conf"
    conf.write_text(
        f"daemon off; master_process off; pid {folder}/{port}.pid; error_log stderr; events {{}} "
        f"http {{ access_log off; keepalive_requests 100000000; {http} "
        f"server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }} }}"
    )
    return ["nginx", "-c", conf]


GUARDED = """<skep:pass path="/**" method="*"/>
<view-state id="home"><skep:page path="/"/>
  <transition on="enter" to="inside"><skep:request path="/inside"/></transition></view-state>
<view-state id="inside"><skep:page path="/inside"/>
  <transition on="save"><skep:request method="POST" path="/item/{id}" json="name={name}" bind="id name"/>
    <skep:response status="200" json="ok=true"/></transition></view-state></flow>"""
SECOND = """<view-state id="a"><skep:page path="/inside"/><skep:page path="/other/*"/></view-state></flow>"""
# Each request is from the next of many clients, since one client's steps take turns.
LOAD = """
local requests, at = {}, 0
function init(args)
  for header in io.lines(args[1]) do
    local name, value = header:match("(.-): (.*)")
    local headers = {[name] = value, ["Content-Type"] = args[2] and "application/json"}
    requests[#requests + 1] = wrk.format(args[2] and "POST" or "GET", nil, headers, args[2])
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
"""
CLIENTS = 1000


class Case(NamedTuple):
    path: str
    options: tuple[str, ...] = ()
    is_new_client: bool = False
    body: str | None = None


SAVE = '{"name": "clover", "size": 340}'
CASES = {
    "page of the flow": Case("/inside"),
    "passed path": Case("/static/a.css"),
    "step that opens a session": Case("/inside", is_new_client=True),
    "page, by the application's cookie": Case("/inside", ("--session=cookie:sid",)),
    "page that two flows judge": Case("/inside", ("second.xml",)),
    "step with values and JSON, by token": Case("/item/7", ("--session=bearer",), body=SAVE),
    "the same, with `--state`": Case("/item/7", ("--session=bearer", "--state=state"), body=SAVE),
    "step that opens a session, with `--state`": Case("/inside", ("--state=state",), is_new_client=True),
}


def enter(port: int, case: Case, client: int) -> str:
    """Takes a client into the flow, and gives the header by which it is known."""
    key = f"{client:032x}"
    name, value = ("Authorization", f"Bearer {key}") if "--session=bearer" in case.options else ("Cookie", f"sid={key}")
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/inside", headers={name: value})
        own = connection.getresponse().getheader("Set-Cookie")
    return f"Cookie: {own.split(';')[0]}" if own and not case.is_new_client else f"{name}: {value}"


def throughput(args: argparse.Namespace, folder: Path) -> None:
    """Each proxy has one core to itself. The load and the application share another."""
    cores = sorted(os.sched_getaffinity(0))
    origin, plain = free_port(), free_port()
    for name, text in {"site.xml": ROOT + GUARDED, "second.xml": ROOT + SECOND, "load.lua": LOAD}.items():
        (folder / name).write_text(text)
    pool = f"upstream app {{ server 127.0.0.1:{origin}; keepalive 128; keepalive_requests 100000000; }}"
    proxy = 'proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";'
    page = f"return 200 '{json.dumps({'ok': True, 'text': 'x' * 1000})}';"

    def rate(port: int, case: Case) -> float:
        load = ["wrk", "-t1", "-c64", "-d2s", f"-s{folder}/load.lua", f"http://127.0.0.1:{port}{case.path}"]
        load += ["--", f"{folder}/clients", *filter(None, [case.body])]
        output = run("taskset", "-c", str(cores[0]), *load)[1]
        if "Non-2xx" in output or "Socket errors" in output:
            sys.exit(output)
        return float(output.split("Requests/sec:")[1].split()[0])

    def compare(case: Case) -> tuple[float, float]:
        guard = free_port()
        ours = ["env", "-C", str(folder), os.path.abspath(shutil.which(args.skep) or args.skep), "flow", "guard"]
        ours += ["site.xml", *case.options, f"--listen=127.0.0.1:{guard}", f"--upstream=127.0.0.1:{origin}"]
        shutil.rmtree(folder / "state", ignore_errors=True)
        with server(cores[-1], guard, *ours):
            (folder / "clients").write_text("\n".join(enter(guard, case, n) for n in range(CLIENTS)))
            rounds = [(rate(guard, case), rate(plain, case)) for _ in range(args.rounds)]
        return statistics.median(one for one, _ in rounds), statistics.median(other for _, other in rounds)

    with (
        server(cores[0], origin, *nginx(folder, origin, "", page)),
        server(cores[-1], plain, *nginx(folder, plain, pool, proxy)),
    ):
        print("| Request | Guard, per s | nginx, per s | Share | Target: 80% |\n|---|---|---|---|---|")
        for row, (name, case) in enumerate(CASES.items(), 1):
            if args.rows is None or row in args.rows:
                one, other = compare(case)
                print(f"| {name} | {one:.0f} | {other:.0f} | {one / other:.0%} | {mark(one >= 0.8 * other)} |")


def main() -> None:
    parts = {"verdicts": verdicts, "speed": speed, "interfaces": interfaces, "guard": throughput}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skep", default="target/release/skep")
    parser.add_argument("--nusmv", help="the path of NuSMV; without it, verdicts and speed are not measured")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--formulas", type=int, default=2000)
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="STATESxVARIABLES")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--rows", type=int, nargs="+", help="only these rows of the guard's table, from 1")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.only in ("verdicts", "speed") and not args.nusmv:
        parser.error(f"{args.only} needs --nusmv")
    with tempfile.TemporaryDirectory() as folder:
        for name in [args.only] if args.only else parts if args.nusmv else ["interfaces", "guard"]:
            parts[name](args, Path(folder))


if __name__ == "__main__":
    main()
