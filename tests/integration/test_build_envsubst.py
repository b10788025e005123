"""`flux envsubst` is the oracle for Flux's dialect of `${name}`."""

import random
import subprocess

from flux_components.render import envsubst
from tests.sandbox import tools

VALUES = {"a": "one/two.Two.x", "b": "", "c": "é*ß\\x", "n": "2"}
OPERATORS = ["", "=", ":=", ":-", ":+", ":?", "-", ":", ",", ",,", "^", "^^", ",^", "#", "##", "%", "%%"]
OPERATORS += ["/", "//", "/#", "/%"]
PIECES = ["o", "one", "x", ".", "*", "?", "/", "/", "\\", "\\/", "$", "$$", ":", "1", "3", " -2", "[a-o]", "[^o]", "é"]


def expression(chance, depth=0):
    pieces = [
        expression(chance, depth + 1) if depth < 2 and chance.random() < 0.15 else chance.choice(PIECES)
        for _ in range(chance.choice([0, 1, 1, 2, 3]))
    ]
    return "${" + chance.choice([*VALUES, "a", "a", "unset", "#a"]) + chance.choice(OPERATORS) + "".join(pieces) + "}"


def by_flux(lines):
    text = "".join(f"{line}\n" for line in lines).encode()
    run = subprocess.run([tools.program("flux"), "envsubst"], input=text, env=VALUES, capture_output=True, timeout=60)
    return None if run.returncode else run.stdout.decode(errors="surrogateescape").splitlines()


def test_expressions_expand_as_in_flux():
    chance, expanded, rejected = random.Random(1), {}, []
    for _ in range(20_000):
        line = chance.choice(["", "", "$", "$$", "x"]) + expression(chance)
        try:
            expanded[line] = envsubst.expand(envsubst.parse(line), VALUES)
        except envsubst.BadExpressionError:
            rejected.append(line)
    assert dict(zip(expanded, by_flux(expanded), strict=True)) == expanded
    assert [line for line in rejected[:25] if by_flux([line]) is not None] == []
