"""Runs three of Judge0's own clients against a server. Each is given the server's URL explicitly."""

import asyncio
import sys

import judge0
import judge0_client
import judge0api

URL, TOKEN = sys.argv[1:]
assert URL.startswith("http://127.0.0.1:")
JAVA = """
import java.util.*;
import java.util.stream.*;
public class Main {
    public static void main(String[] args) {
        int n = new Scanner(System.in).nextInt();
        List<Integer> all = IntStream.rangeClosed(1, n).boxed().collect(Collectors.toList());
        System.out.printf("%d%n", all.parallelStream().mapToLong(i -> i).sum());
    }
}
"""


def official() -> None:
    client = judge0.Client(URL, {"X-Auth-Token": TOKEN})
    cases = [("4", "10"), ("500000", "125000250000"), ("4", "11"), ("x", "")]
    results = judge0.run(client=client, source_code=JAVA, language=judge0.JAVA, test_cases=cases)
    assert [result.status for result in results] == [3, 3, 4, 11], results
    assert results[0].time > 0 and results[1].memory > 1000 and results[0].finished_at
    files = judge0.Filesystem(content=judge0.File(name="in/data.txt", content="été"))
    source = "print(open('in/data.txt').read())"
    result = judge0.run(
        client=client, source_code=source, language=judge0.PYTHON, additional_files=files
    )
    assert result.stdout == "été\n", result
    assert len(client.get_statuses()) == 14
    assert client.get_language(62).source_file == "Main.java"


async def asynchronous() -> None:
    scripts = {"compile": "echo 'echo built' > program", "run": "bash program"}
    async with judge0_client.Judge0Client(URL, timeout=60, auth_token=TOKEN) as client:
        for request, output in [
            (judge0_client.SingleFileSubmission(source_code=JAVA, language_id=62, stdin="3"), "6"),
            (judge0_client.MultiFileSubmission(additional_files=scripts), "built"),
        ]:
            token = (await client.create_submission(request)).token
            while (result := await client.get_submission(token)).status.id < 3:
                await asyncio.sleep(0.1)
            assert (result.status.id, result.stdout) == (3, output + "\n"), result
        assert (await client.get_workers())[0].available > 0
        assert (await client.get_about()).maintainer == await client.get_isolate()


def oldest() -> None:
    client = judge0api.Client(URL, auth_token=TOKEN)
    result = judge0api.submission.submit(client, JAVA.encode(), 62, b"3", b"6")
    assert (result.status["id"], result.stdout) == (3, b"6\n"), dict(result)
    assert judge0api.submission.get(client, result.token).exit_code == 0


official()
asyncio.run(asynchronous())
oldest()
