"""Searches outputs for a bug's secrets, in each spelling that an output might use."""

import base64
import io
import subprocess
import zipfile

from fuzzgate.disclosure.keyring import new_key

FUNCTION = "decode_hidden_frame"
TRACKER = "acme/widget-security"
TRACKER_TOKEN = "github_pat_dummy0for0the0tracker"
KEY, RECIPIENT = new_key()
PRIVATE = {"disclosure": "private", "encrypt_to": RECIPIENT, "bot": {"tracker": TRACKER}}


def add_tracker(github):
    github.add_repository(TRACKER, private=True)
    github.tokens[TRACKER_TOKEN] = "maintainer"


def spellings(secret):
    """Base64 has three, by where the secret starts; their ends depend on what is around it."""
    encoded = [base64.b64encode(secret[shift:])[:-4] for shift in range(3)]
    return [secret, secret.hex().encode(), secret.hex(" ").encode(), *encoded]


def files_below(folder):
    """Names and contents, also inside zip files."""
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert files
    for file in files:
        yield str(file), bytes(file) + (content := file.read_bytes())
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(file) as archive:
                yield from ((f"{file}:{name}", archive.read(name)) for name in archive.namelist())


def public_side(tracker, known_objects):
    """The public repository's issues and pull requests, and what the bot has pushed to it."""
    for item in tracker.items:
        if item.repository == tracker.github.repository:
            yield f"item {item.number}", repr(item).encode()
    new = "\n".join(git_objects(tracker) - known_objects).encode()
    command = ["git", "cat-file", "--batch"]
    yield "git", subprocess.run(command, cwd=tracker.origin, input=new, capture_output=True).stdout


def git_objects(tracker):
    return set(
        tracker.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    )


def leaks(outputs, *secrets):
    wanted = [spelling for secret in secrets for spelling in spellings(secret)]
    return [(name, word) for name, content in outputs for word in wanted if word in content]
