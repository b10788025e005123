"""Decrypts what kustomize-controller does: files before the build, and objects after it."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from flux_components.forecast.build import age, limits, sops
from flux_components.forecast.build.identity import checked_ref
from flux_components.forecast.build.layout import Decryptable
from flux_components.forecast.build.tree import shown
from flux_components.forecast.outcomes import Built, FluxFailsError, KeyTakenError, NotForeseenError
from flux_components.model.objects import Object
from flux_components.render import go_yaml
from flux_components.render.field_paths import IDENTITY, at, leaves, spelt

_DECRYPT = "kustomize.toolkit.fluxcd.io/decrypt"
# A shorter secret, such as "1", is inside too many texts by chance.
_SHORTEST_SOUGHT_INSIDE = 6
_NO_KEY = "can be decrypted only in the cluster"


@dataclass(repr=False)
class DecryptedFiles:
    contents: dict[str, bytes] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)
    """Without line breaks, since kustomize folds long base64."""
    unknown: dict[str, Decryptable] = field(default_factory=dict)
    """A generator's files that stay encrypted."""

    def mark(self, built: Built, *, in_pieces: bool) -> Built:
        """Finds the fields that these feed by value, as kustomize does not tell. `in_pieces` counts parts too."""
        if not self.secrets:
            return built
        long = [secret for secret in self.secrets if len(secret) >= _SHORTEST_SOUGHT_INSIDE]

        def is_fed(text: str) -> bool:
            limits.check_time()
            text = text.replace("\n", "")
            is_piece = in_pieces and bool(text) and any(text in secret for secret in self.secrets)
            return is_piece or text in self.secrets or any(secret in text for secret in long)

        fed = frozenset(path for path, value in leaves(built.item) if is_fed(spelt(value)))
        return replace(built, secret_fields=fed - IDENTITY)


def decrypt_files(
    wanted: Mapping[str, Decryptable], files: Mapping[str, bytes], identities: age.Identities
) -> DecryptedFiles:
    result = DecryptedFiles()
    for path, how in wanted.items():
        limits.check_time()
        if sops.MARKERS[how.format] not in files[path]:
            continue
        opened = _open(files[path], how.format, how.format, identities, shown(path))
        # A comment in a list of variables makes no difference to the Secret.
        opened = replace(opened, has_comments=False) if opened and how.is_env else opened
        if how.is_patch and (not opened or how.format not in ("yaml", "json")):
            raise NotForeseenError(f"the patch {shown(path)} {_NO_KEY}")
        if opened and how.is_patch:
            result.contents[path] = "---\n".join(map(go_yaml.dump, opened.documents)).encode()
        elif opened and (content := sops.write_file(opened, how.format)) is not None:
            result.contents[path] = content
            result.secrets |= {base64.b64encode(content).decode()}
        else:
            result.unknown[path] = how
            continue
        values = {
            spelt(at(document, found))
            for document, fields in zip(opened.documents, opened.secret_fields, strict=True)
            for found in (fields - IDENTITY if how.is_patch else fields)
        }
        result.secrets |= values | {base64.b64encode(value.encode(errors="replace")).decode() for value in values}
    result.secrets = {secret.replace("\n", "") for secret in result.secrets} - {""}
    return result


def stand_in(content: bytes, how: Decryptable, filler: str) -> bytes:
    """For a file that stays encrypted. A list of variables keeps its names."""
    if not how.is_env:
        return filler.encode()
    pairs = ((name, value) for name, value in sops.dotenv_pairs(content) if not name.startswith("sops_"))
    return "".join(f"{name}={filler if sops.is_encrypted(value) else value}\n" for name, value in pairs).encode()


def is_left_encrypted(item: Object) -> bool:
    return str(at(item, ("metadata", "annotations", _DECRYPT))).lower() == "disabled"


def decrypt_object(built: Built, identities: age.Identities) -> Built:
    limits.check_time()
    item = built.item
    if is_left_encrypted(item):
        return built
    if isinstance(item.get("sops"), dict) and item["sops"].get("mac"):
        return _decrypt_whole(built, identities)
    if item["kind"] == "Secret" and isinstance(item.get("data"), dict):
        return _decrypt_data(built, identities)
    return built


def _decrypt_whole(built: Built, identities: age.Identities) -> Built:
    item, fields = built.item, sops.encrypted_fields(built.item)
    try:
        key = sops.data_key(item["sops"], identities)
    except sops.LockedOutError:
        raise KeyTakenError(checked_ref(item)) from None
    if not key:
        if any("ENC[AES256_GCM," in str(at(item, path)) for path in IDENTITY):
            raise NotForeseenError(f"the kind or name of one of its objects {_NO_KEY}")
        readable = {name: value for name, value in item.items() if name != "sops"}
        return replace(built, item=readable, unknown_fields=built.unknown_fields | fields)
    try:
        plain = sops.decrypt(item, key)
    except sops.DamagedError:
        raise FluxFailsError(
            f"{checked_ref(item)} has a value that was moved or changed after its encryption"
        ) from None
    # A comment that is dropped from a list moves the items after it.
    moved = {path[:-1] for path in fields if at(item, path).endswith("type:comment]")}
    fields = frozenset(path for path in fields if not any(path[: len(top)] == top for top in moved)) | moved
    return replace(built, item=plain, secret_fields=built.secret_fields | (fields - IDENTITY))


def _decrypt_data(built: Built, identities: age.Identities) -> Built:
    data, unknown = dict(built.item["data"]), set(built.unknown_fields)
    for name, value in data.items():
        try:
            content = base64.b64decode(str(value).replace("\n", ""), validate=True)
        except ValueError:
            continue
        if format := next((format for format, marker in sops.MARKERS.items() if marker in content), None):
            opened = _open(content, format, sops.format_of(name), identities, str(checked_ref(built.item)))
            if opened and (plain := sops.write_file(opened, sops.format_of(name))) is not None:
                data[name] = base64.b64encode(plain).decode()
            else:
                unknown.add(("data", name))
    return replace(built, item=built.item | {"data": data}, unknown_fields=frozenset(unknown))


def _open(
    content: bytes, format: sops.Format, output: sops.Format, identities: age.Identities, name: str
) -> sops.Opened | None:
    try:
        return sops.open_file(content, format, output, identities)
    except sops.LockedOutError:
        raise KeyTakenError(name) from None
    except sops.DamagedError:
        raise FluxFailsError(f"{name} has a value that was moved or changed after its encryption") from None
