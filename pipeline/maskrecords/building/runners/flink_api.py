"""The few calls of Flink's REST API that a build needs."""

import http.client
import json
import urllib.parse
import urllib.request
from typing import Any

ENDED = ("FINISHED", "FAILED", "CANCELED")

_DEFAULT_PORT = 8081
_TIMEOUT_SECONDS = 10


class FlinkApi:
    """Every call raises `OSError` if Flink does not answer it."""

    def __init__(self, master: str) -> None:
        parts = urllib.parse.urlsplit(master if "://" in master else f"http://{master}")
        self.address = parts.hostname, parts.port or _DEFAULT_PORT
        port = "" if parts.port else f":{_DEFAULT_PORT}"
        self.url = f"{parts.scheme}://{parts.netloc}{port}"
        # Beam's job server reaches Flink directly, whatever proxy the environment names.
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, path: str, method: str = "GET") -> Any:
        request = urllib.request.Request(f"{self.url}/{path}", method=method)
        try:
            with self._opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
                return json.load(response)
        except (ValueError, http.client.HTTPException) as error:
            raise OSError("the answer was not Flink's") from error

    def task_managers(self) -> list[dict[str, Any]]:
        return self.call("taskmanagers")["taskmanagers"]

    def job_named(self, name: str) -> dict[str, Any] | None:
        """Returns the job's `jid`, `state` and counts of `tasks`, if Flink has it."""
        jobs = self.call("jobs/overview")["jobs"]
        return next((job for job in jobs if job["name"] == name), None)

    def failures(self, job_id: str) -> list[dict[str, Any]]:
        """Returns the latest failures of the job's tasks, each with a `timestamp`, newest first."""
        return self.call(f"jobs/{job_id}/exceptions")["exceptionHistory"]["entries"]

    def fatal_failure(self, job_id: str) -> str:
        """Returns the stack trace that ended a failed job. `failures` lags by some seconds."""
        result = self.call(f"jobs/{job_id}/execution-result").get("job-execution-result", {})
        return result.get("failure-cause", {}).get("stack-trace", "")

    def cancel(self, job_id: str) -> None:
        self.call(f"jobs/{job_id}?mode=cancel", "PATCH")
