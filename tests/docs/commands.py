"""Holds the command lines in the manual to the real `flux-components` and `./dev`."""

import re
import runpy
import shlex

import click

from flux_components.cli import main
from tests.compatibility.records import NAMES as RECORDS
from tests.sandbox.cache import CHECKOUT

PROGRAMS = ("flux-components", "./dev")
DEV = runpy.run_path(str(CHECKOUT / "dev"))
_HERE_DOCUMENT = re.compile(r"<<'(\w+)'\n.*?\n\1$", re.DOTALL | re.MULTILINE)


def our_commands(script):
    """The words of each command that runs one of PROGRAMS."""
    for line in _HERE_DOCUMENT.sub("", script).replace("\\\n", " ").splitlines():
        if not any(program in line for program in PROGRAMS):
            continue
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        commands = [[]]
        for word in lexer:
            if set(word) <= set(lexer.punctuation_chars):
                commands.append([])
            elif commands[-1] or not re.match(r"\w+=", word):
                commands[-1].append(word)
        yield from (words for words in commands if words and words[0] in PROGRAMS)


def check(words, *, is_whole):
    """Running text may name a command without its arguments, or with placeholders for them."""
    program, *arguments = (word for word in words if is_whole or not re.fullmatch(r"\[.*|.*\]|[A-Z]+\.*", word))
    if program == "./dev":
        _check_dev(arguments)
    else:
        _check_click(main, arguments, is_whole)


def _check_click(command, arguments, is_whole):
    if not arguments and not is_whole:
        return
    if isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        assert arguments[0] in command.commands, f"{command.name} has no command {arguments[0]}"
        _check_click(command.commands[arguments[0]], arguments[1:], is_whole)
        return
    try:
        command.make_context(command.name, list(arguments))
    except click.exceptions.Exit:
        pass
    except click.MissingParameter:
        if is_whole:
            raise


def _check_dev(arguments):
    if not arguments:
        return
    name, *rest = arguments
    assert name in [command.__name__ for command in DEV["COMMANDS"]], f"./dev has no command {name}"
    if name == "bench":
        assert set(rest[:1]) <= set(DEV["BENCHMARKS"])
    elif name == "record":
        assert set(rest) <= set(RECORDS)
    elif name != "sandbox":
        usage = "\n".join(re.findall(rf"^  \./dev {name} .*", DEV["__doc__"], re.MULTILINE))
        for word in rest:
            is_test = word.startswith("tests/") and (CHECKOUT / word.partition("::")[0]).exists()
            assert word in re.findall(r"--\S*\w", usage) or (is_test and "PYTEST" in usage), f"{word} is not in {usage}"
