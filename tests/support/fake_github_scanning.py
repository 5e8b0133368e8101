"""Code scanning for the fake GitHub: an upload opens what it has, and closes what it lacks."""

import base64
import gzip
import json
from dataclasses import dataclass

from support.fake_github import Reply


@dataclass
class Alert:
    result: dict
    state: str = "open"

    @property
    def place(self):
        location = self.result["locations"][0]["physicalLocation"]
        return location["artifactLocation"]["uri"], location["region"]["startLine"]


class CodeScanning:
    def __init__(self, github):
        self.uploads = []
        self.errors = []
        """What GitHub finds wrong with a file, after it has accepted it."""
        self._alerts, self._polls = {}, 0
        github.route("code-scanning/upload-sarif", self._upload)
        github.route("code-scanning/get-sarif", self._status)

    @property
    def alerts(self):
        return list(self._alerts.values())

    def _upload(self, request):
        self.uploads.append(request.body)
        (run,) = json.loads(gzip.decompress(base64.b64decode(request.body["sarif"])))["runs"]
        category = run.get("automationDetails", {}).get("id", "").rpartition("/")[0]
        scope = (request.body["ref"], run["tool"]["driver"]["name"], category)
        for key, alert in self._alerts.items():
            alert.state = "fixed" if key[0] == scope else alert.state
        for alert in map(Alert, run["results"]):
            fingerprint = alert.result["partialFingerprints"]["primaryLocationLineHash"]
            self._alerts[scope, alert.result["ruleId"], alert.place[0], fingerprint] = alert
        self._polls = 0
        return Reply({"id": "47177e22-5596-11eb-80a1-c1e54ef945c6"}, 202)

    def _status(self, request):
        self._polls += 1
        if self._polls == 1:
            return {"processing_status": "pending"}
        return {"processing_status": "failed" if self.errors else "complete", "errors": self.errors}
