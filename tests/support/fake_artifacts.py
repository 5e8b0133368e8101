"""The fake GitHub's artifact routes, over the folder in which the stand-in actions keep them."""

import io
import shutil
import time
import zipfile
from datetime import UTC, datetime, timedelta

from support import standins
from support.fake_github import Reply

OWN_REPOSITORY, FORK = 1, 2


class FakeArtifacts:
    def __init__(self, github, folder):
        self.folder = folder
        self.crowd = []
        """More descriptions to list, which have no content."""
        self.downloads = []
        self._github = github
        github.route("actions/list-artifacts-for-repo", self._list)
        github.route("actions/download-artifact", self._redirect)
        github.route("actions/delete-artifact", self._delete)
        github.route_other(r"/blobs/(?P<id>\d+)", self._blob)

    def add(self, name, files, *, branch="main", head=OWN_REPOSITORY, days_old=0, run=0, size=0):
        def fill(content):
            content.mkdir()
            for file, data in files.items():
                (content / file).write_bytes(data)

        about = {"branch": branch, "head": head, "created": time.time() - days_old * 86400}
        return standins.add_entry(self.folder, fill, name=name, run=str(run), size=size, **about)

    def _list(self, request):
        every = sorted(standins.entries(self.folder) + self.crowd, key=lambda about: -about["id"])
        named = [a for a in every if request.query.get("name") in (None, a["name"])]
        page, headers = self._github.page(request, named)
        artifacts = [self._described(about) for about in page]
        return Reply({"total_count": len(named), "artifacts": artifacts}, headers=headers)

    def _described(self, about):
        created = datetime.fromtimestamp(about["created"], UTC)
        return self._github.example("artifact-paginated")["artifacts"][0] | {
            "id": about["id"],
            "name": about["name"],
            "expired": (datetime.now(UTC) - created).days >= 90,
            "created_at": f"{created:%Y-%m-%dT%H:%M:%SZ}",
            "expires_at": f"{created + timedelta(90):%Y-%m-%dT%H:%M:%SZ}",
            "size_in_bytes": about.get("size", 0),
            "workflow_run": {
                "id": int(about["run"]),
                "repository_id": OWN_REPOSITORY,
                "head_repository_id": about["head"],
                "head_branch": about["branch"],
            },
        }

    def _delete(self, request):
        shutil.rmtree(self.folder / request.params["artifact_id"])
        return Reply(None, 204)

    def _redirect(self, request):
        # Another host name for the same server, as GitHub's storage is another host.
        storage = self._github.url.replace("127.0.0.1", "localhost")
        return Reply(None, 302, {"Location": f"{storage}/blobs/{request.params['artifact_id']}"})

    def _blob(self, request):
        assert "Authorization" not in request.headers, "the token was sent to the storage host"
        self.downloads.append(int(request.params["id"]))
        content, zipped = self.folder / request.params["id"] / "content", io.BytesIO()
        with zipfile.ZipFile(zipped, "w") as archive:
            for file in filter(lambda path: path.is_file(), content.rglob("*")):
                archive.write(file, file.relative_to(content))
        return Reply(zipped.getvalue(), headers={"Content-Type": "application/zip"})
