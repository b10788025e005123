"""SOPS's documents and files. Like kustomize-controller, this checks no MAC: kustomize changes what it covers."""

import base64
import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from flux_components import bounded_yaml
from flux_components.forecast.build import age
from flux_components.forecast.outcomes import FieldPath
from flux_components.model.objects import Object
from flux_components.render import go_yaml
from flux_components.render.field_paths import at, leaves, spelt

Format = Literal["binary", "dotenv", "ini", "json", "yaml"]
MARKERS: dict[Format, bytes] = {
    "json": b'"mac": "ENC[',
    "binary": b'"mac": "ENC[',
    "dotenv": b"sops_mac=ENC[",
    "yaml": b"mac: ENC[",
    "ini": b"[sops]",
}

_ENDINGS: dict[Format, tuple[str, ...]] = {
    "json": (".json", ".dockerconfigjson"),
    "yaml": (".yaml", ".yml"),
    "dotenv": (".env",),
    "ini": (".ini",),
}
_ENCRYPTED = re.compile(r"ENC\[AES256_GCM,data:([^,]*),iv:([^,]+),tag:([^,]+),type:(\w+)\]")
_COMMENT = re.compile(rb"#\s?ENC\[|,type:comment\]|^[ \t]*#|\s# ", re.MULTILINE)
_ESCAPED_IN_GO = {ord(sign): f"\\u{ord(sign):04x}" for sign in "<>&\u2028\u2029"}
_UNFOLDED = 2**30


class DamagedError(Exception):
    """The right key does not open a value."""


class LockedOutError(Exception):
    """Only a key that the run takes away opens it."""


@dataclass(frozen=True, repr=False)
class Opened:
    documents: list[Object]
    secret_fields: list[frozenset[FieldPath]]
    """Of each document."""
    has_comments: bool


def format_of(path: str, otherwise: Format = "binary") -> Format:
    return next((format for format, endings in _ENDINGS.items() if path.endswith(endings)), otherwise)


def is_encrypted(value: Any) -> bool:
    return isinstance(value, str) and bool(_ENCRYPTED.fullmatch(value))


def encrypted_fields(document: Object) -> frozenset[FieldPath]:
    return frozenset(path for path, value in leaves(document) if path[0] != "sops" and is_encrypted(value))


def data_key(metadata: Any, identities: age.Identities) -> bytes | None:
    """None where it takes another kind of key, or several."""
    if isinstance(groups := at(metadata, ("key_groups",)), list) and groups:
        metadata = groups[0] if len(groups) == 1 else None
    wrapped = [(path[0], str(value)) for path, value in leaves(metadata) if path[-1:] == ("enc",)]
    for_age = [value for kind, value in wrapped if kind == "age"]
    key = next(filter(None, (age.decrypt(value, identities.held) for value in for_age)), None)
    if not key and len(for_age) == len(wrapped) and any(age.decrypt(value, identities.taken) for value in for_age):
        raise LockedOutError
    return key


def decrypt(value: Any, key: bytes, keys_above: str = "", errors: str = "replace") -> Any:
    if isinstance(value, dict):
        names = (name for name in value if keys_above or name != "sops")
        return {name: decrypt(value[name], key, f"{keys_above}{name}:", errors) for name in names}
    if isinstance(value, list):
        items = (inner for inner in value if not (is_encrypted(inner) and inner.endswith("type:comment]")))
        return [decrypt(inner, key, keys_above, errors) for inner in items]
    if not isinstance(value, str) or not (found := _ENCRYPTED.fullmatch(value)):
        return value
    try:
        data, nonce, tag = map(base64.b64decode, found.groups()[:3])
        text = AESGCM(key).decrypt(nonce, data + tag, keys_above.encode()).decode(errors=errors)
        if found[4] in ("int", "float"):
            return int(text) if found[4] == "int" else go_yaml.number(float(text))
        return text.lower() in ("true", "t", "1") if found[4] == "bool" else text
    except (ValueError, InvalidTag):
        raise DamagedError from None


def dotenv_pairs(content: bytes) -> list[tuple[str, str]]:
    lines = (line.partition("=") for line in content.decode(errors="replace").split("\n"))
    return [(name, value.replace("\\n", "\n")) for name, sign, value in lines if sign and not name.startswith("#")]


def open_file(content: bytes, format: Format, output: Format, identities: age.Identities) -> Opened | None:
    """None without the key, and for what is not read here."""
    documents: list[Any] = []
    if format == "dotenv":
        pairs = dotenv_pairs(content)
        wrapped: dict[str, list[Object]] = {}
        for name, value in pairs:
            if found := re.fullmatch(r"sops_(\w+?)__list_\d+__map_enc", name):
                wrapped.setdefault(found[1], []).append({"enc": value})
        documents = [{name: value for name, value in pairs if not name.startswith("sops_")} | {"sops": wrapped}]
    elif format != "ini":
        try:
            documents = bounded_yaml.load(content, only_true_and_false=True)
        except bounded_yaml.YamlError:
            return None
    if not documents or not all(isinstance(document, dict) for document in documents):
        return None
    if not (key := data_key(documents[0].get("sops"), identities)):
        return None
    errors = "surrogateescape" if output == "binary" else "replace"
    plain = [decrypt(document, key, errors=errors) for document in documents]
    # Dropping a comment from a list moves the items after it, so the fields are found by what changed.
    fields = [
        frozenset(path for path, value in leaves(after) if value != at(before, path))
        for before, after in zip(documents, plain, strict=True)
    ]
    return Opened(plain, fields, bool(_COMMENT.search(content)))


def write_file(opened: Opened, format: Format) -> bytes | None:
    """The very bytes that SOPS writes, since a generated name is their hash. None where we cannot be sure of them."""
    document, text = opened.documents[0], None
    if format == "binary" and isinstance(document.get("data"), str):
        text = document["data"]
    elif format == "json":
        text = json.dumps(document, indent="\t", ensure_ascii=False).translate(_ESCAPED_IN_GO) + "\n"
    elif format == "dotenv" and not opened.has_comments:
        text = "".join(f"{name}={spelt(value)}".replace("\n", "\\n") + "\n" for name, value in document.items())
    elif format == "yaml" and not opened.has_comments and all(map(_is_ordinary, leaves(opened.documents))):
        text = "---\n".join(_block(document, 0) for document in opened.documents)
    return None if text is None else text.encode(errors="surrogateescape")


def _is_ordinary(leaf: tuple[FieldPath, Any]) -> bool:
    """Whether go-yaml v3 writes it as v2 does."""
    path, value = leaf
    if isinstance(value, float) or not all(len(str(step)) < 100 and str(step).isprintable() for step in path):
        return False
    return not isinstance(value, str) or "\n" not in value or bool(re.fullmatch(r"[!-~][ -~\n]*(?<![ \n])\n?", value))


def _block(value: Any, indent: int) -> str:
    """As go-yaml v3 writes with an indent of 4, from the column `indent` on."""
    if not isinstance(value, dict | list) or not value:
        head, *lines = go_yaml.dump([value], width=_UNFOLDED)[2:].splitlines()
        return "".join([f"{head}\n", *(f"{' ' * indent}{line[2:]}\n" if line else "\n" for line in lines)])
    if isinstance(value, list):
        return (" " * indent).join(f"- {_block(inner, indent + 2)}" for inner in value)
    deeper, entries = indent // 4 * 4 + 4, []
    for name, inner in value.items():
        gap = "\n" + " " * deeper if inner and isinstance(inner, dict | list) else " "
        entries.append(f"{_block(name, indent).rstrip()}:{gap}{_block(inner, deeper)}")
    return (" " * indent).join(entries)
