#!/usr/bin/env python3
"""Times plugins through the Java host API, beside RMI. Prints a Markdown table."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
POLICY = """\
event = [{ name = "Meter_read(channel:float)", source = "host" }]
rule = [{ name = "in-range", never = "Meter_read(channel) AND channel > 1000.0" }]
"""

Row = tuple[str, str, str, bool | None]


def measure(skep: Path, work: Path) -> dict[str, float]:
    home = os.environ.get("JAVA_HOME")
    environment = os.environ | {
        "SKEP_BINARY": str(skep),
        "SKEP_RUNTIME_DIR": str(work / "run"),
    }

    def run(*command: str | Path) -> str:
        return subprocess.check_output(command, cwd=work, env=environment, text=True)

    def jdk(tool: str, *arguments: str | Path) -> str:
        return run(Path(home, "bin", tool) if home else tool, *arguments)

    shared = [ROOT / "examples/solver" / name for name in ("Timing.java", "Rmi.java")]
    sources = [*shared, *(ROOT / "bench/plugin").glob("*.java")]
    run(ROOT / "java/host/build.sh", "host.jar")
    jdk("javac", "-Xlint:all", "-Werror", "-cp", "host.jar", "-d", "classes", *sources)
    jdk("jar", "cf", "worker.jar", "-C", "classes", "Worker.class")
    (work / "policy.toml").write_text(POLICY)
    try:
        lines = jdk(
            "java", "-cp", "host.jar:classes", "Bench", "worker.jar", "policy.toml"
        )
    finally:
        run(skep, "stop")
    pairs = (line.split("=") for line in lines.splitlines())
    return {name: float(figure) for name, figure in pairs}


def rows(figures: dict[str, float]) -> list[Row]:
    def row(what: str, name: str, unit: str) -> Row:
        return what, f"{figures[name]:.2f} {unit}", "", None

    def under(what: str, name: str, unit: str, most: float) -> Row:
        figure = figures[name]
        return what, f"{figure:.2f} {unit}", f"under {most} {unit}", figure < most

    def rate(what: str, name: str) -> Row:
        return what, f"{figures[name]:.1f} GB/s", "2 GB/s", figures[name] >= 2

    def gain(ours: str, theirs: str, least: int) -> Row:
        times = figures[theirs] / figures[ours]
        return "faster than RMI by", f"{times:.0f}×", f"{least}×", times >= least

    count, busy = figures["at once"], f"call, {figures['callers']:.0f} busy callers"
    return [
        under("open to first result", "open", "ms", 10),
        row("the same, a host JVM's first", "first open", "ms"),
        under("call with three numbers", "call", "µs", 2),
        under("call with a small array each way", "array call", "µs", 3),
        row("the same by RMI", "rmi", "µs"),
        gain("array call", "rmi", 10),
        row("call with a bean of 20 fields each way", "bean", "µs"),
        gain("bean", "rmi bean", 20),
        row("call with a map of 20 entries each way", "map", "µs"),
        gain("map", "rmi map", 20),
        under(f"{busy}, each with its own plugin", "busy, own", "µs", 10),
        under(f"{busy}, taking turns at one", "busy, turns", "µs", 10),
        under(f"{busy}, at once in one", "busy, concurrent", "µs", 10),
        under(f"{busy}, at a pool of half as many", "busy, pool", "µs", 10),
        row("service call, with no rule or veto", "service", "µs"),
        row("service call, judged by a rule", "ruled service", "µs"),
        row("service call, put to a veto", "vetoed service", "µs"),
        rate("1 MiB array, one way", "send 1"),
        rate("1 MiB array, there and back", "echo 1"),
        rate("32 MiB array, one way", "send 32"),
        rate("32 MiB array, there and back", "echo 32"),
        under("CPU of a waiting plugin's thread", "idle", "ms/s", 1),
        ("plugins open at once", f"{count:.0f}", "200", count >= 200),
        row("to open and call them all", "all open", "s"),
        row("memory for each", "each", "MiB"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skep", type=Path, default=ROOT / "target/release/skep")
    skep = parser.parse_args().skep.resolve()
    with tempfile.TemporaryDirectory() as work:
        figures = measure(skep, Path(work))
    print("| What | Figure | Target | |\n|---|---|---|---|")
    for what, figure, target, is_met in rows(figures):
        verdict = {None: "", True: "met", False: "missed"}[is_met]
        print(f"| {what} | {figure} | {target} | {verdict} |")


if __name__ == "__main__":
    main()
