"""libFuzzer's flags. It only warns about one that it does not understand, so we check them."""

import re

from pydantic import field_validator

from fuzzgate.model.catalog import Target

END_OF_FLAGS = "-ignore_remaining_args=1"

_TAKES_TEXT = {
    "collect_data_flow",
    "data_flow_trace",
    "dict",
    "exit_on_item",
    "exit_on_src_pos",
    "features_dir",
    "focus_function",
    "mutation_graph_file",
    "seed_inputs",
    "stop_file",
}
_SET_BY_FUZZGATE = {
    "timeout": "use the `timeout` key",
    "rss_limit_mb": "use the `rss_limit_mb` key",
    "malloc_limit_mb": "use the `malloc_limit_mb` key",
    "seed": "use `--seed`",
    **dict.fromkeys(["max_total_time", "runs", "atheris_runs"], "use the `smoke_seconds` key"),
    **dict.fromkeys(["fork", "jobs", "workers"], "use `--jobs`"),
    **dict.fromkeys(["artifact_prefix", "exact_artifact_path"], "use `--out`"),
    **dict.fromkeys(["merge", "set_cover_merge"], "use `fuzzgate corpus prune`"),
    **dict.fromkeys(["minimize_crash", "cleanse_crash"], "use `fuzzgate minimize`"),
    **dict.fromkeys(["help", "verbosity", "error_exitcode", "timeout_exitcode"], "leave it out"),
}
# These would cut an input short, or hide its failure's message.
_NOT_FOR_REPLAY = ("-max_len=", "-close_fd_mask=")
# These would end a merge early, or send it elsewhere.
_NOT_FOR_MERGE = ("-exit_on_", "-features_dir=", "-stop_file=")
_NEEDS_SYMBOLS = re.compile(r"-(?:focus_function|exit_on_src_pos|print_(?:full_)?coverage)=(?!0$)")


class LibFuzzerFamilyTarget(Target):
    @property
    def longest_input(self) -> int | None:
        given = re.findall(r"(?m)^-max_len=(\d+)$", "\n".join(split(self.args)[0]))
        return self.max_len or int(given[-1] if given else 0) or None

    @field_validator("args")
    @classmethod
    def _check_flags(cls, args: list[str]) -> list[str]:
        for flag in split(args)[0]:
            cls.check_flag(flag)
        return args

    @classmethod
    def check_flag(cls, flag: str) -> None:
        parts = re.fullmatch(r"-(\w+)=(.+)", flag)
        if not parts:
            raise ValueError(
                f"libFuzzer would ignore {flag!r}: write each flag as its own `-name=value`, "
                f"and put arguments for the harness itself after `{END_OF_FLAGS}`"
            )
        name, value = parts.groups()
        if name in _SET_BY_FUZZGATE:
            raise ValueError(f"fuzzgate sets -{name} itself: {_SET_BY_FUZZGATE[name]}")
        if name not in _TAKES_TEXT and not re.fullmatch(r"-?\d+", value):
            raise ValueError(f"{flag!r} is not a libFuzzer flag that takes text: give a number")


def split(args: list[str]) -> tuple[list[str], list[str]]:
    """The engine's flags, and the harness's own arguments, which must come last."""
    end = args.index(END_OF_FLAGS) if END_OF_FLAGS in args else len(args)
    return args[:end], args[end:]


def for_replay(flags: list[str]) -> list[str]:
    # A harness may add a `-max_len` of its own; the last one wins, and 0 is no limit.
    return [*(flag for flag in flags if not flag.startswith(_NOT_FOR_REPLAY)), "-max_len=0"]


def for_merge(flags: list[str]) -> list[str]:
    """Those that decide what counts as coverage stay. `-max_len` would cut the inputs short."""
    return [flag for flag in for_replay(flags) if not flag.startswith(_NOT_FOR_MERGE)]


def needs_symbols(args: list[str]) -> bool:
    """Whether libFuzzer itself must know the names of the program's functions."""
    return any(map(_NEEDS_SYMBOLS.match, split(args)[0]))
