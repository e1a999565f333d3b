"""Writes seeds and a dictionary for each target, from this project's own tests, docs and examples.

Usage: seeds.py FOLDER TARGET...
"""

import base64
import io
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
JAVAC = Path(os.environ.get("SKEP_TOOLS", "/opt/skep")) / "jdk-17/bin/javac"
APART = b"\x1e"
LARGEST = 16 << 10

Seeds = Sequence[bytes]


def paths(*patterns: str) -> list[Path]:
    return sorted(path for pattern in patterns for path in ROOT.glob(pattern))


def files(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for path in paths(*patterns)]


def literals(*patterns: str) -> list[bytes]:
    """The strings in Rust sources, and the code in Markdown."""
    found: list[str] = []
    for path in paths(*patterns):
        text = path.read_text()
        if path.suffix == ".md":
            found += re.findall(r"```\w*\n(.*?)```", text, re.DOTALL)
            found += re.findall(r"`([^`\n]+)`", text)
            continue
        for raw, plain in re.findall(r"""'"'|r#"(.*?)"#|"((?:[^"\\]|\\.)*)\"""", text, re.DOTALL):
            plain = re.sub(r"\\\n\s*", "", plain).replace("\\n", "\n").replace('\\"', '"')
            found.append(raw or plain)
    return [text.encode() for text in found if text]


def compiled(sources: Sequence[Path], *options: str) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([JAVAC, "-g", "-Xlint:none", "-d", folder, *options, *sources], check=True)
        made = sorted(Path(folder).rglob("*.class"))
        return {str(path.relative_to(folder)): path.read_bytes() for path in made}


@cache
def classes() -> dict[str, bytes]:
    return compiled(paths("java/samples/*.java", "crates/class/tests/class/java/*.java"))


def class_files() -> Seeds:
    """Each also as an old version, which is verified by inference."""
    new = list(classes().values())
    return new + [data[:7] + bytes([49]) + data[8:] for data in new]


def zipped(entries: dict[str, bytes], method: int = zipfile.ZIP_STORED, wide: bool = False) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as writer:
        for name, content in entries.items():
            with writer.open(name, "w", force_zip64=wide) as entry:
                entry.write(content)
    return archive.getvalue()


MANIFEST = b"Main-Class: Hello\r\nClass-Path: a%20b.jar\r\n  lib/\r\nMulti-Release: true\r\n\r\n"


def jars() -> Seeds:
    hello = classes()["Hello.class"]
    plain = {"META-INF/MANIFEST.MF": MANIFEST, "Hello.class": hello}
    rich = {
        "META-INF/versions/11/Hello.class": hello,
        "META-INF/services/java.lang.Runnable": b"Hello # one\n",
        "META-INF/INDEX.LIST": b"JarIndex-Version: 1.0\n\nb.jar\nb\n",
        "BOOT-INF/lib/inner.jar": zipped(plain),
    }
    packed = zipped(plain, zipfile.ZIP_DEFLATED, wide=True)
    return [zipped(plain), zipped(plain | rich), b"#!/bin/sh\n" + packed]


def images() -> Seeds:
    """The `lib/modules` of a JDK of two classes, plain and compressed."""
    sources = {
        "module-info.java": "module java.base { exports java.lang; }",
        "java/lang/Object.java": "package java.lang; public class Object {}",
        "sun/Inner.java": "package sun; public class Inner {}",
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in sources.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        made = compiled([Path(folder, name) for name in sources])
    return [image(made, is_compressed) for is_compressed in (False, True)]


def image(made: dict[str, bytes], is_compressed: bool) -> bytes:
    resources = {f"/java.base/{name}": data for name, data in made.items()}
    resources["/packages/sun"] = struct.pack("=II", 0, 1)
    count = 61
    slots, offsets = [0] * count, [0] * count
    locations, strings, contents = b"\0", b"\0java.base\0", b""
    for index, (path, data) in enumerate(resources.items()):
        digest = 0x01000193
        for byte in path.encode():
            digest = (digest * 0x01000193 ^ byte) & 0x7FFFFFFF
        assert slots[digest % count] == 0, "choose a count under which no two paths collide"
        slots[digest % count], offsets[index] = ~index, len(locations)
        stored = data
        if is_compressed:
            stored = struct.pack("=I25x", 0xCAFEFAFA) + zlib.compress(data)
        attributes = {3: len(strings), 5: len(contents), 6: len(stored) * is_compressed}
        for kind, value in (attributes | {7: len(data)}).items():
            locations += struct.pack(">BH", kind << 3 | 1, value)
        locations += b"\0"
        strings += path[1:].encode() + b"\0"
        contents += stored
    header = (0xCAFEDADA, 1 << 16, 0, len(resources), count, len(locations), len(strings))
    tables = struct.pack(f"=7I{count}i{count}I", *header, *slots, *offsets)
    return tables + locations + strings + contents + bytes(128)


def programs() -> Seeds:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "a.out")
        link = "-Wl,-z,noseparate-code,-z,norelro,--no-as-needed,-rpath,$ORIGIN/lib:/usr/lib"
        made = []
        for kind in ("-shared", "-pie"):
            command = ["cc", "-xc", "-", "-s", kind, link, "-lm", "-o", str(output)]
            subprocess.run(command, input=b"int main(void) { return 0; }", check=True)
            made.append(output.read_bytes())
        return made


def formulas() -> Seeds:
    """Every operator, over the targets' own signature."""
    written = """p(x) AND NOT ONCE[0,5s] q(x); r(x,y) AND (p(x) SINCE(1,*) q(x)) AND x < y + 2 * x;
        p(x) AND NOT EVENTUALLY[1,1m) q(x); FORALL x. p(x) IMPLIES (NOT e() UNTIL[0,9] q(x));
        EXISTS y. PREV r(x,y) OR NEXT[0,3] r(y,x); (n <- CNT y; x ONCE r(x,y)) AND n >= 1;
        LET a(x) = p(x) OR q(x) IN a(z) AND HISTORICALLY[0,2] a(z); m <- AVG x ONCE[0,9] f(x);
        s(t) AND m(u) AND t MATCHES u; f(x) AND y = f2i(x) MOD 3 (* why *); tp(i) AND ts(t) AND e();
        ALWAYS (p(1) IMPLIES EVENTUALLY q(1)); s(t) AND t SUBSTRING "a" EQUIV TRUE;
        m <- MED x; y ONCE r(x,y); r(x,y) AND z = x / y AND w = -x; exists x:p. once q(x)"""
    ours = [text.strip().encode() for text in re.split(r";\n|; (?![xy] ONCE)", written)]
    return ours + literals("crates/logic/tests/**/*.rs", "docs/monitor.md")


def flow_registries() -> Seeds:
    root = b"<beans xmlns:w='urn:w' xmlns:p='http://www.springframework.org/schema/p'>"
    found = literals("crates/flow/tests/flow/projects.rs", "docs/flow-projects.md")
    return [root + text + b"</beans>" for text in found if b"egistry" in text]


def flows() -> Seeds:
    found = literals("crates/flow/tests/**/*.rs", "crates/guard/tests/**/*.rs", "docs/flows.md")
    root = b"<flow xmlns:skep='urn:skep:flow:1'>"
    whole = [
        text.replace(b"<flow>", root, 1) if b"<flow" in text else root + text + b"</flow>"
        for text in found
        if b"-state" in text
    ]
    return whole + files("examples/shop/shop.xml")


def requests() -> Seeds:
    found = literals("crates/guard/tests/**/*.rs")
    each = [re.sub(rb"^[a-z+-]+ ", b"", text).replace(b" | ", b"\n") for text in found if b" /" in text]
    form = b"POST /do\ncontent-type: multipart/form-data; boundary=b\nreply: 302\n"
    form += b"reply-location: /end?ok=1\nreply-set-cookie: id=1; Max-Age=9\ncookie: theme=a\n\n"
    form += b'--b\r\nContent-Disposition: form-data; name="step"\r\n\r\nlast\r\n--b--\r\n'
    wizard = APART.join([b"GET /app/a", b"GET /app/a?_eventId=next&execution=e1s1", form])
    return [wizard] + [APART.join(each[at : at + 6]) for at in range(0, len(each), 3)]


def test_frames() -> Seeds:
    def node(kind: str, name: str, parent: str, method: str) -> str:
        fields = [name, parent, "SumTest", method and f"SumTest#{method}()", name, name, "slow"]
        return kind + "\0".join(fields) + "\0"

    def run(name: str, verdict: str) -> list[str]:
        return [f"S{name}\0", "Oout", f"F{name}\0{verdict}\0why\0trace\0" + "1000\0"]

    tree = [node("C", "c", "", ""), node("T", "a", "c", "adds"), node("C", "f", "c", "f")]
    tree.append(node("T", "secret", "c", "secret"))
    first = ["P", "Sc\0", *run("a", "passed"), "Sf\0", node("T", "g", "f", ""), *run("g", "failed"), "L"]
    frames = [*tree, *first, *tree, "P", *run("f", "skipped"), "E", "P", *run("secret", "passed")]
    return [APART.join(frame.encode() for frame in frames)]


def messages() -> Seeds:
    one = struct.pack("<I", 1)
    values = [b"\0\1\2", b"\3" + bytes(8), b"\5" + one + b"a\0", b"\6" + one + b"\7" + one + b"\0\2"]
    values += [bytes([tag]) + one + bytes(8) for tag in range(8, 20)]
    return [b"\0\1" + bytes(8) + value + APART + b"\1" + value for value in values]


def jobs() -> Seeds:
    lines = [line for text in literals("docs/batch.md") for line in text.splitlines()]
    job = b'{"source": ""}'
    result = json.dumps({"version": 1, "line": 1, "checksum": zlib.crc32(job)}).encode()
    return [*lines, b"%s\r\n\n%s%s%s\n{" % (job, job, APART, result)]


def submissions() -> Seeds:
    handin = {
        "a/src/main/java/p/Sum (1).java": b"package p; public class Sum { class In {} }",
        "a/src/main/resources/data.txt": b"1",
        "a/src/test/java/T.java": b"import org.junit.*; class T { @Test void t() {} }",
        "__MACOSX/._a": b"",
    }
    loose = APART.join(name.encode() + b"\n" + content for name, content in handin.items())
    return [loose, zipped(handin), zipped({"in.zip": zipped(handin, zipfile.ZIP_DEFLATED)})]


def node_configs() -> Seeds:
    """The manual's examples, with keys where it has only their starts."""
    key = b'"ed25519/' + b"a" * 64 + b'"'
    tables = [re.sub(rb'"ed25519/[^"]*"', key, text) for text in literals("docs/mesh.md")]
    return tables + [b'name = "a"\nlisten = "127.0.0.1:1"\n' + text for text in tables]


def bodies() -> Seeds:
    archive = base64.b64encode(zipped({"a/B.java": b"class B {}"}, zipfile.ZIP_DEFLATED)).decode()
    source = {"source": "class A {}", "limits": {"time": "1s", "memory": 1 << 26, "threads": 2}}
    options = {"jvm_options": ["-Xss8m", "-Da=b"], "compiler_options": ["--release 17", "-g"]}
    judge0 = {"language_id": 62, "source_code": "YQ==", "additional_files": archive}
    given: list[object] = [
        source | options | {"collect": ["./out"], "stdin": {"base64": "YQ=="}},
        {"files": {"a\\A.java": ""}, "cases": [{"stdin": "1", "expected": "2"}]},
        source | {"tests": {"T.java": ""}},
        {"code": "", "language": "junit", "files": {"a": "YQ=="}, "run_timeout": 1.5},
        judge0 | {"cpu_time_limit": "1.5", "callback_url": "http://a@listed.test/b"},
        judge0 | {"command_line_arguments": "a 'b c'", "compiler_options": "-encoding utf8"},
    ]
    return [b"language_id=71&source_code=a%20b", *(json.dumps(body).encode() for body in given)]


def fixed(*seeds: bytes) -> Callable[[], Seeds]:
    return lambda: seeds


def quoted(*patterns: str) -> Callable[[], Seeds]:
    return lambda: literals(*patterns)


POLICIES = "crates/policy/tests/**/*.rs", "crates/cli/tests/monitor/*.rs", "docs/[prn]*.md"
LOG = b'\xef\xbb\xbf@1 p(1)(0x2) r(1,-2) s("a\\"b") # why\n@1 f(1e3) m(r"a*") e();\n@2 s([a])\n'
EVENTS = b'{"time": 1, "event": "r", "args": [1, 2]}\r\n{"time": 2, "event": "s", "args": ["\\n"]}'
PROTOCOL = b"""{"format": 1, "name": "p", "version": 3, "parts": [{"name": "p", "main": "a.P",
"companions": [], "capsules": [{"class": "P$A", "return": {"timer": 0.5, "receipt": true}}]}]}"""
MEMBER = b'{"name": "a", "key": "ed25519/%s", "neighbours": [], "status": %s}' % (
    b"a" * 64,
    b'{"skep": "1", "protocols": [], "refusals": [{"subject": "p", "reason": "why", "count": 1}]}',
)
FACTS = b"""skep_format(1); protocol("p", 1); code("%s", 9); valid(1, 99999999999);
grant("read", "a"); limit("cpu", 5); check if time($t), $t > 2020-01-01T00:00:00Z;""" % (b"a" * 64)

# For each target: the sources whose strings make its dictionary, and its seeds.
TARGETS: dict[str, tuple[str, Callable[[], Seeds]]] = {
    "class": ("class/src/file", class_files),
    "rewrite": ("class/src/file", class_files),
    "jar": ("class/src/classes", jars),
    "jar-manifest": ("class/src/archive", fixed(MANIFEST)),
    "jimage": ("class/src/platform", images),
    "class-archive": ("class/src/platform", fixed(b"\xff\xff\0\0\4\0main".ljust(16) * 2)),
    "code-pattern": ("class/src/admit", quoted("crates/class/src/pattern.rs", "docs/check.md")),
    "formula": ("logic/src", formulas),
    "signature": ("logic/src", quoted("crates/logic/tests/**/*.rs")),
    "table": ("logic/src/log", fixed(b't(a:string,int,float)\x1e"a,b",1,2.5\r\n', b"t(a:int)\x1eA\n1")),
    "log": ("logic/src/log", lambda: [LOG, *literals("crates/logic/tests/logic/logs.rs")]),
    "json-log": ("logic/src/log", lambda: [EVENTS, *literals("docs/monitor.md")]),
    "policy": ("policy/src", quoted(*POLICIES)),
    "java-policy": ("policy/src/java", quoted(*POLICIES, "docs/securitymanager.md")),
    "net": ("policy/src/java", quoted("crates/policy/tests/policy/net.rs")),
    "units": ("policy/src", quoted("crates/policy/src/units.rs")),
    "flow": ("flow/src", flows),
    "flow-registry": ("flow/src/read", flow_registries),
    "ctl-ltl": ("flow/src/formula", quoted("crates/flow/tests/**/*.rs", "docs/flows.md")),
    "guard": ("guard/src", requests),
    "guard-sessions": ("guard/src/store", lambda: files("crates/guard/tests/guard/golden/*")),
    "dns": ("cell/src/gate/net", fixed(b"\0\0\1\0\0\1\0\0\0\0\0\0\2Db\4test\0\0\1\0\1")),
    "elf": ("cell/src/view", programs),
    "channel": ("channel/src", fixed(struct.pack("<QI2sI", 10, 2, b"hi", 0))),
    "pack": ("jvm/src", fixed(struct.pack(">I1sI6sI7sI2s", 1, b"/", 6, b"A.java", 7, b"A.class", 2, b"hi"))),
    "call-frame": ("skep/src/calls", fixed(struct.pack(">qq2sqdq", 2, 2, b"a\n", 1, 0.5, 0))),
    "plugin-wire": ("skep/src/plugin", messages),
    "event-text": ("skep/src/plugin", fixed(b'a\\x41"\n\xff')),
    "java-source": ("skep/src/grade/source", lambda: files("java/*samples/*.java")),
    "submission": ("skep/src/grade", submissions),
    "test-frames": ("skep/src/grade/junit", test_frames),
    "grading-manifest": ("skep/src/grade", quoted("docs/grading.md", "crates/grade/**/manifest.rs")),
    "compare": ("skep/src/grade/cases", fixed(b"1.0 a\n2e3\n\x1e\xef\xbb\xbf1 a\r\n2000")),
    "batch": ("skep/src/batch", jobs),
    "mesh-frames": ("mesh/src/node", fixed(struct.pack(">IBHIQI2s", 21, 2, 0, 0, 0, 2, b"hi"))),
    "mesh-manifest": ("mesh/src", fixed(PROTOCOL)),
    "mesh-messages": ("mesh/src", fixed(b"N\0\0\0\1aO\0\0\0\2hiX\0\0\0\5ok 0 ", struct.pack(">I", len(MEMBER)) + MEMBER)),
    "mesh-ticket": ("mesh/src", fixed(b"k" * 48 + b"web-1 [::1]:7400", b"skep-ticket-1-AQEB")),
    "mesh-token": ("mesh/src", fixed(FACTS)),
    "mesh-words": ("mesh/src", fixed(b"ed25519/" + b"a" * 64, b"a" * 64, b"db-2", b"25%", b"1.5d")),
    "mesh-config": ("mesh/src", node_configs),
    "server-request": ("server/src", bodies),
    "server-config": ("server/src", quoted("docs/server.md", "crates/cli/tests/serve/*.rs")),
}


def dictionary(sources: str) -> Iterator[str]:
    for word in sorted(set(literals(f"crates/{sources}/**/*.rs"))) + [APART]:
        if len(word) <= 32:
            yield '"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n'


def main(folder: Path, targets: Sequence[str]) -> None:
    for target in targets:
        if target not in TARGETS:
            sys.exit(f"there is no target {target!r}; there are {', '.join(TARGETS)}")
        sources, seeds = TARGETS[target]
        shutil.rmtree(folder / target, ignore_errors=True)
        (folder / target).mkdir(parents=True)
        for number, seed in enumerate(dict.fromkeys(seeds())):
            if len(seed) <= LARGEST:
                (folder / target / str(number)).write_bytes(seed)
        (folder / f"{target}.dict").write_text("".join(dictionary(sources)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
