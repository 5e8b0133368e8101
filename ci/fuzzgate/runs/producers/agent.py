"""Claude Code in print mode, as a producer."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from string import Template

from fuzzgate.model.producer import Agent
from fuzzgate.model.report import Origin

_KEY = "ANTHROPIC_API_KEY"
_OWN_CODE_EVENTS = ("schedule", "workflow_dispatch", "push")


def credentials() -> dict[str, str]:
    """Producers get these; targets and builds do not."""
    return {_KEY: key} if (key := os.environ.get(_KEY)) else {}


def without_credentials(log: str) -> str:
    return log.replace(key, "***") if (key := os.environ.get(_KEY)) else log


def reason_to_skip(origin: Origin) -> str:
    """Why the agent must not run here. In a workflow, the code must be provably not a fork's."""
    if not origin.event:
        return ""
    try:
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    except (KeyError, OSError, ValueError):
        return "the workflow's event cannot be read, so the code may be a fork's"
    match origin.event, event:
        case _, {"repository": {"fork": True}}:
            return "this repository is a fork"
        case "pull_request", {"pull_request": {"head": {"repo": {"full_name": origin.repository}}}}:
            pass
        case name, _ if name not in _OWN_CODE_EVENTS:
            return f"the code of this {name} event may be a fork's"
    if origin.commit != os.environ.get("GITHUB_SHA"):
        return "the checkout is not the event's commit, so it may be a fork's"
    return ""


def command_line(agent: Agent, home: Path, env: Mapping[str, str]) -> list[str]:
    # In a permission rule, an absolute path starts with two slashes.
    tools = ["Read", f"Edit(/{home}/**)", "Bash(fuzzgate repro *)", "Bash(python3 *)"]
    return [
        agent.program,
        *("--print", _prompt(agent, env)),
        # No hook, plugin or MCP server from the checkout or from the user's settings.
        "--bare",
        *("--model", agent.model),
        *("--max-budget-usd", f"{agent.budget_usd:g}"),
        *("--permission-mode", "dontAsk"),
        "--no-session-persistence",
        *("--add-dir", str(home)),
        *("--allowedTools", *tools),
    ]


def _prompt(agent: Agent, env: Mapping[str, str]) -> str:
    hints = {
        "Its harness is {}.": env["FUZZ_HARNESS"],
        "The latest change is in {}. It is the least tested, so start there.": env["FUZZ_DIFF"],
        "The maintainers add: {}": agent.hint,
    }
    text = "\n".join(f"- {line.format(value)}" for line, value in hints.items() if value)
    template = Template(Path(__file__).with_name("prompt.txt").read_text())
    return template.substitute(env, hints=text)
