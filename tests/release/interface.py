"""The command line as data. The stored listing is this module's output under the release."""

import click

from fuzzgate import cli


def commands(command=cli.fuzzgate, name="fuzzgate"):
    """Each command's options and arguments, by its full name."""
    options = [p for p in command.params if isinstance(p, click.Option)]
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    parameters = {flag: _described(p) for p in options for flag in p.opts + p.secondary_opts}
    parameters |= {f"argument {n}": _described(p) for n, p in enumerate(arguments, 1)}
    listing = {name: parameters}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            listing |= commands(command.get_command(context, child), f"{name} {child}")
    return listing


def _described(parameter):
    """What a caller may rely on. A later release may add to it."""
    traits = {
        "flag" if getattr(parameter, "is_flag", False) else "value": True,
        "optional": not parameter.required,
        "repeats": parameter.multiple or parameter.nargs == -1,
        f"${parameter.envvar}": parameter.envvar,
    }
    choices = (f"={choice}" for choice in getattr(parameter.type, "choices", ()))
    return [*(trait for trait, holds in traits.items() if holds), *choices]
