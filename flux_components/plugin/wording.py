"""Spells the arguments in our messages and docstrings as the schema does."""

import re
from collections.abc import Collection

# The argument that an error begins with, such as `GitSource.verify_mode` or `syncs[0].allow_prune`.
_SUBJECT = re.compile(r"\A[\w.\[\]]+(?=: )")
# What is in quotes, or part of a path, a flag or a variable, is the user's or another tool's.
_WORD = re.compile(r"""(?<![\w"'./=${-])([a-z]\w*)(?![\w"'/-]|\.\w)(=(?:True\b|False\b)?)?|"[^"\n]*\"""")
_PHRASES = {
    r'\bExisting\(("[^"\n]*"|\.\.\.)\)': r"{existing: \1}",
    r"\b([Pp]ass|update|add it to) known_hosts\b": r"\1 knownHosts",
    r"\bopts=pulumi\.ResourceOptions\(aliases=(\[.*\])\)": r"the resource option aliases: \1",
    r"\bdepends_on of opts\b": "the resource option dependsOn",
    r"\bretain_on_delete=True\b": "retainOnDelete: true",
}
_VALUES = {"=": ": ", "=True": ": true", "=False": ": false"}


def reworded(text: str, arguments: Collection[str]) -> str:
    """`arguments` are the names that Python has for them."""

    def spelled(name: str) -> str:
        return re.sub(r"_(\w)", lambda letter: letter[1].upper(), name) if name in arguments else name

    def word(found: re.Match[str]) -> str:
        name, assignment = found.groups()
        # By itself, that is as often the file, or the key of a Secret.
        if name not in arguments or (name == "known_hosts" and not assignment):
            return found[0]
        return spelled(name) + _VALUES.get(assignment, "")

    text = _SUBJECT.sub(lambda subject: re.sub(r"\w+", lambda name: spelled(name[0]), subject[0]), text)
    text = _WORD.sub(word, text)
    for phrase, spelling in _PHRASES.items():
        text = re.sub(phrase, spelling, text)
    return text
