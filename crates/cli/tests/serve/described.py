"""Holds a server's replies to its own OpenAPI description, and parses its metrics."""

import sys
from typing import Any

import httpx
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

URL, TOKEN = sys.argv[1:]
client = httpx.Client(base_url=URL, headers={"X-Auth-Token": TOKEN}, timeout=120)
description = client.get("/v1/openapi.json").json()
validate(description)
unvisited = {
    (method, path)
    for path, item in description["paths"].items()
    for method in item
    if method != "parameters"
}


def fits(value: Any, holder: dict[str, Any]) -> None:
    schema = holder["content"]["application/json"]["schema"]
    Draft202012Validator({**schema, "components": description["components"]}).validate(value)


def call(method: str, path: str, body: Any = None, query: str = "", job: str = "") -> Any:
    unvisited.discard((method, path))
    operation = description["paths"][path][method]
    if body:
        fits(body, operation["requestBody"])
    reply = client.request(method, path.format(id=job) + query, json=body)
    described = operation["responses"][str(reply.status_code)]
    if "application/json" not in described.get("content", {}):
        return reply.text
    fits(reply.json(), described)
    return reply.json()


SOURCE = "class Main { public static void main(String[] a) { System.out.write(200); System.out.flush(); } }"
call("post", "/v1/run", {"source": SOURCE, "timeline": True, "limits": {"time": "50s"}})
call("post", "/v1/test", {"source": SOURCE, "cases": [{"expected": {"base64": "yA=="}}]})
call("post", "/v1/check", {"source": SOURCE})
job = call("post", "/v1/run", {"language": "bash", "source": "sleep 99"}, "?wait=false")["id"]
call("get", "/v1/jobs")
call("get", "/v1/jobs/{id}", job=job)
call("get", "/v1/jobs/{id}/request", job=job)
call("post", "/v1/jobs/{id}/cancel", job=job)
assert "event: done" in call("get", "/v1/jobs/{id}/events", job=job)
call("delete", "/v1/jobs/{id}", job=job)
call("get", "/v1/info")
assert not unvisited, unvisited

families = text_string_to_metric_families(client.get("/metrics").text)
samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
assert samples["skep_jobs_total", "cancelled"] == 1, samples
assert samples["skep_job_run_seconds_bucket", "+Inf"] == 4, samples
