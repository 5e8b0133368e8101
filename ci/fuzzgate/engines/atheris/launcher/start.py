"""`python start.py HARNESS ARGUMENT...` runs an unchanged Atheris script under our guard.

It imports next to nothing before the harness does: Atheris instruments a module only on its
first import.
"""

from __future__ import annotations

import os
import sys
import types

import atheris

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def main() -> None:
    # Lets us import our siblings later, without showing their names to the harness.
    package = sys.modules["_fuzzgate_launcher"] = types.ModuleType("_fuzzgate_launcher")
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]  # noqa: PTH100, PTH120
    globals()["__package__"] = package.__name__

    script, *arguments = sys.argv[1:]
    arrange_path(script)
    intercept(arguments)
    sys.breakpointhook = breakpoint_hook()
    sys.argv = [script, *arguments]
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = script
    with open(script, "rb") as source:  # noqa: PTH123
        code = compile(source.read(), script, "exec", dont_inherit=True)
    exec(code, module.__dict__)


def breakpoint_hook() -> Callable[..., None]:
    if "FUZZGATE_PDB" in os.environ:
        from . import post_mortem

        return post_mortem.take_over_pdb()
    skipped: set[str] = set()

    def skip(*_: object, **__: object) -> None:
        """With no terminal, pdb would raise an exception that is no bug of the code under test."""
        caller = sys._getframe(1)
        if (place := f"{caller.f_code.co_filename}:{caller.f_lineno}") not in skipped:
            skipped.add(place)
            os.write(2, os.fsencode(f"fuzzgate: skipped the breakpoint at {place}\n"))

    return skip


def arrange_path(script: str) -> None:
    root = os.environ["SRC"]
    sys.path[0] = os.path.dirname(script)  # noqa: PTH120
    if today := os.environ.get("FUZZGATE_TODAY"):
        # On the base: an editable or installed copy of today's code must not be found first.
        moved = [
            root + entry[len(today) :] for entry in sys.path if f"{entry}/".startswith(f"{today}/")
        ]
        installed_for_base = sys.prefix == f"{os.environ['WORK']}/venv"
        sys.path[1:1] = moved if installed_for_base else [*moved, f"{root}/src", root]
    sys.path += [os.environ["FUZZGATE_DIR"], root]


def intercept(arguments: list[str]) -> None:
    real_setup, real_fuzz = atheris.Setup, atheris.Fuzz
    calls: list[tuple[list[str], Callable[[bytes], object], dict[str, Any]]] = []

    def setup(
        args: list[str], test_one_input: Callable[[bytes], object], **options: Any
    ) -> list[str]:
        calls.append((list(args), test_one_input, options))
        return [arg for arg in args if not arg.startswith("-") or arg.startswith("--")]

    def fuzz() -> None:
        from . import guard, lines, reach, server

        if not calls:
            sys.exit("The harness must call atheris.Setup() before atheris.Fuzz().")
        (program, *harness_arguments), test_one_input, options = calls[0]
        if file := os.environ.get("FUZZGATE_PDB"):
            from . import post_mortem

            post_mortem.run(test_one_input, file)
        own = [argument for argument in harness_arguments if argument not in arguments]
        ours = server.serve() if "FUZZGATE_SERVE" in os.environ else arguments
        argv = [os.environ.get("FUZZGATE_ARGV0", program), *own, *ours]
        for name in ("custom_mutator", "custom_crossover"):
            if options.get(name):
                options[name] = guard.around_mutator(options[name])
        real_setup(argv, guard.around(reach.around(lines.around(test_one_input))), **options)
        real_fuzz()

    atheris.Setup, atheris.Fuzz = setup, fuzz


if __name__ == "__main__":
    main()
