"""Issues, comments, commits and pull requests for the fake GitHub, over a real bare repository."""

import subprocess
from dataclasses import dataclass, field

from support.fake_github import ACTIONS, Refusal, Reply

MAX_TITLE = 256
MAX_BODY = 65_536
MAX_LABEL = 50
SIGNATURE = "gpgsig -----BEGIN PGP SIGNATURE-----"

_COMMENTS_AN_ISSUE = 1000
"""A comment's id is made of its issue's place and its own."""


@dataclass
class Issue:
    repository: str
    number: int
    author: str
    title: str
    body: str
    labels: list = field(default_factory=list)
    assignees: list = field(default_factory=list)
    state: str = "open"
    state_reason: str | None = None
    closed_at: str | None = None
    comments: list = field(default_factory=list)
    """Each is an author and a text."""
    deleted: bool = False
    head: str = ""
    """The branch, if this is a pull request."""
    head_sha: str = ""
    fork: str = ""
    """The repository that has the branch, if it is another."""
    base: str = ""
    merged: bool = False


class Tracker:
    """Plugs its routes into `github`. Its other methods are what people do on the web site."""

    def __init__(self, github, origin):
        self.github, self.origin = github, origin
        self.items = []
        self.collaborators = {"maintainer"}
        self.actions_may_open_pulls = True
        for operation, handler in {
            "issues/list-for-repo": self._list_issues,
            "issues/get": lambda request: self._issue_json(self._find(request)),
            "issues/create": self._create_issue,
            "issues/update": lambda request: self._issue_json(self._update(request)),
            "issues/list-comments": self._list_comments,
            "issues/create-comment": self._create_comment,
            "issues/update-comment": self._update_comment,
            "git/create-commit": self._create_commit,
            "pulls/list": self._list_pulls,
            "pulls/create": self._create_pull,
            "pulls/update": lambda request: self._pull_json(self._update(request)),
        }.items():
            github.route(operation, handler)

    @property
    def issues(self):
        return [item for item in self.items if not item.head and not item.deleted]

    @property
    def pulls(self):
        return [item for item in self.items if item.head]

    def add(self, author, title, body, repository=None, **fields):
        repository = repository or self.github.repository
        number = 1 + sum(item.repository == repository for item in self.items)
        self.items.append(Issue(repository, number, author, title, body, **fields))
        return self.items[-1]

    def close(self, item, reason="completed"):
        item.head_sha = item.head and self.tip(item.head)
        item.state, item.state_reason, item.closed_at = "closed", reason, self.github.timestamp

    def reopen(self, item):
        item.state, item.state_reason, item.closed_at = "open", "reopened", None

    def merge(self, pull, *, squash=False, delete_branch=False):
        """Fails the test on a conflict."""
        base, head = self.tip(pull.base), self.tip(pull.head)
        tree = self.git("merge-tree", "--write-tree", base, head)
        parents = ["-p", base, *([] if squash else ["-p", head])]
        commit = self.git("commit-tree", tree, *parents, "-m", pull.title)
        self.git("update-ref", f"refs/heads/{pull.base}", commit)
        self.close(pull, None)
        pull.merged = True
        if delete_branch:
            self.git("update-ref", "-d", f"refs/heads/{pull.head}")

    def git(self, *arguments, stdin=None):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(
            ["git", *identity, *arguments],
            cwd=self.origin,
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def tip(self, branch):
        return self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def _find(self, request):
        number = int(request.params.get("issue_number") or request.params["pull_number"])
        for item in self.items:
            if (item.repository, item.number) == (request.repository, number):
                if item.deleted:
                    raise Refusal(410, "This issue was deleted")
                return item
        raise Refusal(404, "Not Found")

    def _listed(self, request, wanted, render):
        state = request.query.get("state", "open")
        items = [
            item
            for item in reversed(self.items)
            if item.repository == request.repository and state in ("all", item.state)
            if not item.deleted and wanted(item)
        ]
        page, headers = self.github.page(request, items)
        return Reply([render(item) for item in page], headers=headers)

    def _list_issues(self, request):
        labels = set(filter(None, request.query.get("labels", "").split(",")))
        return self._listed(request, lambda item: labels <= set(item.labels), self._issue_json)

    def _list_pulls(self, request):
        def wanted(item):
            owner = (item.fork or item.repository).partition("/")[0]
            return item.head and request.query.get("head") in (None, f"{owner}:{item.head}")

        return self._listed(request, wanted, self._pull_json)

    def _create_issue(self, request):
        fields = _within_limits(request.body)
        if not self.github.repositories[request.repository].get("has_issues", True):
            raise Refusal(410, "Issues are disabled for this repo")
        if not set(fields.get("assignees", [])) <= self.collaborators:
            raise Refusal(422, "Validation Failed: assignees cannot be assigned to this issue")
        issue = self.add(request.login, repository=request.repository, **fields)
        return Reply(self._issue_json(issue), 201)

    def _create_pull(self, request):
        fields = _within_limits(request.body)
        if request.login == ACTIONS and not self.actions_may_open_pulls:
            raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests")
        if any(pull.head == fields["head"] and pull.state == "open" for pull in self.pulls):
            raise Refusal(422, "Validation Failed: a pull request already exists")
        if not self.tip(fields["head"]):
            raise Refusal(422, "Validation Failed: head is invalid")
        if not self.git("rev-list", f"{fields['base']}..{fields['head']}"):
            raise Refusal(422, "Validation Failed: no commits between the branches")
        return Reply(self._pull_json(self.add(request.login, **fields)), 201)

    def _update(self, request):
        item, fields = self._find(request), _within_limits(request.body)
        state, reason = fields.pop("state", item.state), fields.pop("state_reason", "completed")
        if state != item.state:
            self.close(item, reason) if state == "closed" else self.reopen(item)
        vars(item).update(fields)
        return item

    def _list_comments(self, request):
        issue = self._find(request)
        page, headers = self.github.page(request, range(len(issue.comments)))
        return Reply([self._comment_json(issue, place) for place in page], headers=headers)

    def _create_comment(self, request):
        issue = self._find(request)
        issue.comments.append((request.login, _within_limits(request.body)["body"]))
        return Reply(self._comment_json(issue, len(issue.comments) - 1), 201)

    def _update_comment(self, request):
        """Whoever can write may edit anyone's."""
        item, place = divmod(int(request.params["comment_id"]), _COMMENTS_AN_ISSUE)
        issue = self.items[item - 1]
        issue.comments[place] = (issue.comments[place][0], _within_limits(request.body)["body"])
        return self._comment_json(issue, place)

    def _create_commit(self, request):
        """GitHub signs only for a bot, and only if the request names nobody."""
        fields = request.body
        self.git("cat-file", "-e", f"{fields['tree']}^{{tree}}")
        is_signed = request.login.endswith("[bot]") and not fields.keys() & {"author", "committer"}
        who = f"{request.login} <noreply@example.invalid> {int(self.github.now.timestamp())} +0000"
        lines = [f"tree {fields['tree']}", *(f"parent {parent}" for parent in fields["parents"])]
        lines += [f"author {who}", f"committer {who}", *[SIGNATURE] * is_signed]
        content = "\n".join([*lines, "", fields["message"]])
        sha = self.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=content)
        commit = self.github.example("git-commit") | {"sha": sha}
        commit["verification"] |= {"verified": True, "reason": "valid"} if is_signed else {}
        return Reply(commit, 201)

    def _written_by(self, login):
        association = "COLLABORATOR" if login in self.collaborators else "NONE"
        return {"user": self.github.user(login), "author_association": association}

    def _comment_json(self, issue, place):
        author, body = issue.comments[place]
        fields = {"id": (self.items.index(issue) + 1) * _COMMENTS_AN_ISSUE + place, "body": body}
        return self.github.example("issue-comment") | self._written_by(author) | fields

    def _shared_json(self, item, kind):
        url, page = self.github.url, "pull" if item.head else "issues"
        return self._written_by(item.author) | {
            "url": f"{url}/repos/{item.repository}/{kind}/{item.number}",
            "html_url": f"{url}/{item.repository}/{page}/{item.number}",
            "number": item.number,
            "title": item.title,
            "body": item.body or None,
            "state": item.state,
            "closed_at": item.closed_at,
            "assignee": None,
            "milestone": None,
            "assignees": [self.github.user(login) for login in item.assignees],
        }

    def _issue_json(self, item):
        issue = self.github.example("issue") | self._shared_json(item, "issues")
        for key in ("closed_by", "pinned_comment", *([] if item.head else ["pull_request"])):
            issue.pop(key, None)
        labels = [{"name": name} for name in item.labels]
        return issue | {"labels": labels, "state_reason": item.state_reason}

    def _pull_json(self, item):
        pull = self.github.example("pull-request") | self._shared_json(item, "pulls")
        pull["head"] |= {"ref": item.head, "sha": item.head_sha or self.tip(item.head)}
        pull["head"]["repo"]["full_name"] = item.fork or item.repository
        pull["base"] |= {"ref": item.base}
        merged_at = item.closed_at if item.merged else None
        return pull | {"labels": [], "requested_teams": [], "merged_at": merged_at}


def _within_limits(fields):
    """The description states none of these limits."""
    if (
        not 0 < len(fields.get("title", "absent").strip()) <= MAX_TITLE
        or len(fields.get("body", "")) > MAX_BODY
        or any(len(label) > MAX_LABEL for label in fields.get("labels", []))
    ):
        raise Refusal(422, "Validation Failed: a field is empty or too long")
    return fields
