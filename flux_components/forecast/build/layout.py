"""Lays out the files of one build, and refuses what would fetch, run or read anything else.

Each kustomization gets a folder with a copy of every file that it names, since the provider loads none from outside.
Every name is made up here. So no path or URL of the repository's reaches the disk or kustomize, however it is spelt.
"""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from flux_components import bounded_yaml
from flux_components.forecast.build import limits, sops
from flux_components.forecast.build.settings import KEYS, REMOTE, ShapeError, at_the_top, listed, mapping, read
from flux_components.forecast.build.tree import Tree, shown
from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.model.objects import Object
from flux_components.render import go_yaml

TOP = "_k0"
_MADE_UP = re.compile(r"(?:(_k\d+)/)?(_f\d+_|kustomization\.yaml)")
_MADE_UP_PATH = re.compile(r"""(?:[^\s'"]*/)?(?:(_k\d+)/?|(?=_f\d+_))(_f\d+_|kustomization\.yaml)?""")
_PLUGIN_KEYS = ("apiVersion", "kind", "path", "paths", "targetFilePath", "replacements", "files", "envs", "env")
_BUILT_IN_PLUGINS = (
    *("ConfigMapGenerator", "SecretGenerator", "IAMPolicyGenerator", "AnnotationsTransformer", "HashTransformer"),
    *("ImageTagTransformer", "LabelTransformer", "NamespaceTransformer", "PatchJson6902Transformer"),
    *("PatchStrategicMergeTransformer", "PatchTransformer", "PrefixSuffixTransformer", "PrefixTransformer"),
    *("SuffixTransformer", "ReplacementTransformer", "ReplicaCountTransformer", "ValueAddTransformer"),
)


@dataclass(frozen=True)
class Decryptable:
    format: sops.Format
    is_patch: bool = False
    is_env: bool = False


@dataclass(repr=False)
class Layout:
    folder: str
    """The Kustomization's, in the artifact."""
    written: dict[str, bytes] = field(default_factory=dict)
    """By made-up name, the files that are not copies."""
    origins: dict[str, str] = field(default_factory=dict)
    """By made-up name, the path in the artifact."""
    decryptable: dict[str, Decryptable] = field(default_factory=dict)
    """By path in the artifact, the files that Flux decrypts before it builds."""
    has_schema: bool = False
    has_replacements: bool = False
    has_provenance: bool = False

    def origin(self, text: str) -> str | None:
        """Of the last file that `text` names."""
        names = (f"{folder or TOP}/{name}" for folder, name in reversed(_MADE_UP.findall(text)))
        return next((self.origins[name] for name in names if name in self.origins), None)

    def in_own_names(self, text: str) -> str:
        """What kustomize has said, with the repository's paths for the made-up ones."""
        return _MADE_UP_PATH.sub(lambda name: self._own_name(name[1], name[2]), text)

    def _own_name(self, folder: str | None, file: str | None) -> str:
        if file and file != "kustomization.yaml":
            return next((path for name, path in self.origins.items() if name.endswith(f"/{file}")), file)
        path = self.origins.get(f"{folder}/kustomization.yaml", "")
        return path if file else posixpath.dirname(path) or "."


def lay_out(tree: Tree, spec: Object, *, keeps_addresses: bool = False) -> Layout:
    """With `keeps_addresses`, kustomize gets those of remote bases, and so fetches them."""
    folder = posixpath.normpath(f"/{spec.get('path') or ''}").lstrip("/")
    if not tree.is_folder(folder):
        raise FluxFailsError(f"its source has no folder {shown(folder)}")
    scan = _Scan(tree, Layout(folder), keeps_addresses)
    scan.visit(folder, (), lambda: at_the_top(tree, folder, spec), is_decrypted=True)
    return scan.layout


class _Scan:
    def __init__(self, tree: Tree, layout: Layout, keeps_addresses: bool) -> None:
        self.tree, self.layout, self.keeps_addresses = tree, layout, keeps_addresses
        self._names: dict[str, str] = {}
        self._size = 0

    def visit(self, folder: str, above: tuple[str, ...], settings: Callable[[], Any], *, is_decrypted: bool) -> str:
        """Returns the folder's made-up name."""
        if any(f"{visited}/".startswith(f"{folder}/") or not folder for visited in above):
            raise FluxFailsError(f"{shown(above[-1])} includes {shown(folder)}, which kustomize takes for a cycle")
        if len(above) >= limits.DEPTH_LIMIT:
            raise NotForeseenError(f"its kustomization files are nested more than {limits.DEPTH_LIMIT} deep")
        if folder not in self._names:
            name = self._names[folder] = f"_k{len(self._names)}"
            path = self.tree.kustomization_file(folder) or posixpath.join(folder, "kustomization.yaml")
            here = _Kustomization(self, name, path, (*above, folder), is_decrypted)
            try:
                rewritten = here.rewrite(mapping(settings(), KEYS))
            except ShapeError:
                raise NotForeseenError(f"{shown(path)} is not laid out as kustomize expects") from None
            self.add(f"{name}/kustomization.yaml", path, go_yaml.dump(rewritten).encode())
        return self._names[folder]

    def add(self, name: str, origin: str, written: bytes | None = None) -> None:
        limits.check_time()
        self.layout.origins[name] = origin
        if written is not None:
            self.layout.written[name] = written
        self._size += len(self.tree.files[origin] if written is None else written)
        if len(self.layout.origins) > limits.FILE_LIMIT:
            raise NotForeseenError(f"its build reads more than {limits.FILE_LIMIT:,} files")
        if self._size > limits.SIZE_LIMIT:
            raise NotForeseenError(f"its build reads more than {limits.SIZE_LIMIT // 2**20} MiB")


class _Kustomization:
    """Rewrites every field of one kustomization file from which kustomize loads something."""

    def __init__(self, scan: _Scan, name: str, path: str, folders: tuple[str, ...], is_decrypted: bool) -> None:
        self._scan, self._tree, self._layout = scan, scan.tree, scan.layout
        self._name, self._path, self._folders, self._is_decrypted = name, path, folders, is_decrypted

    def rewrite(self, settings: Object) -> Object:
        if settings.get("helmCharts") or settings.get("helmChartInflationGenerator"):
            raise FluxFailsError(f"{shown(self._path)} has helmCharts, which Flux does not render")
        # A newer kustomize may load files from a field that is unknown here.
        if not settings.keys() <= set(KEYS):
            raise ShapeError
        self._layout.has_provenance |= self._name == TOP and bool(settings.get("buildMetadata"))
        if "openapi" in settings:
            self._layout.has_schema = True
            settings["openapi"] = self._with_file(settings["openapi"])
        for key in ("generators", "transformers", "validators"):
            if key in settings:
                settings[key] = [
                    name for entry in listed(settings, key) for name in self._plugins(entry, self._folders)
                ]
        return self._each(
            settings,
            resources=self._resource,
            components=self._resource,
            bases=lambda entry: self._resource(entry, is_decrypted=False),
            crds=self._file,
            configurations=self._file,
            patches=lambda entry: self._with_file(entry, is_patch=True),
            patchesJson6902=self._with_file,
            patchesStrategicMerge=self._file_or_text,
            replacements=self._replacement,
            configMapGenerator=self._generator,
            secretGenerator=lambda entry: self._generator(entry, is_secret=True),
        )

    def _each(self, settings: Object, **rewrites: Callable[[Any], Any]) -> Object:
        return settings | {
            key: list(map(how, listed(settings, key))) for key, how in rewrites.items() if key in settings
        }

    def _find(self, entry: Any, folder: str | None = None) -> str:
        if not isinstance(entry, str):
            raise ShapeError
        path = posixpath.normpath(posixpath.join(self._folders[-1] if folder is None else folder, entry))
        path = "" if path == "." else path
        # The address is not shown, as it may hold a token.
        if REMOTE.match(entry) and (path not in self._tree.files or entry.lower().startswith(("http:", "https:"))):
            raise NotForeseenError(f"{shown(self._path)} names a remote base or file, which is never fetched")
        if path.startswith("/") or path.partition("/")[0] == "..":
            raise NotForeseenError(f"{shown(self._path)} names a path outside its source")
        if path not in self._tree.files and not self._tree.is_folder(path):
            if "://" in entry:
                raise NotForeseenError(f"{shown(self._path)} names a remote base or file, which is never fetched")
            raise FluxFailsError(f"{shown(self._path)} names {shown(path)}, which its source lacks")
        return path

    def _add(self, origin: str, written: bytes | None = None) -> str:
        name = f"_f{len(self._layout.origins)}_"
        self._scan.add(f"{self._name}/{name}", origin, written)
        return name

    def _file(self, entry: Any, decryptable: Decryptable | None = None) -> str:
        if (path := self._find(entry)) not in self._tree.files:
            raise FluxFailsError(f"{shown(self._path)} names the folder {shown(path)} where a file is needed")
        if decryptable and self._is_decrypted:
            self._layout.decryptable.setdefault(path, decryptable)
        return self._add(path)

    def _settings_in(self, folder: str) -> Any:
        if not (path := self._tree.kustomization_file(folder)):
            raise FluxFailsError(f"{shown(self._path)} names {shown(folder)}, which has no kustomization file")
        return read(self._tree, path)

    def _resource(self, entry: Any, *, is_decrypted: bool = True) -> str:
        if self._scan.keeps_addresses and REMOTE.match(str(entry)) and "file:" not in entry.lower():
            return str(entry)
        if (path := self._find(entry)) in self._tree.files:
            return self._add(path)
        is_decrypted &= self._is_decrypted
        return "../" + self._scan.visit(path, self._folders, lambda: self._settings_in(path), is_decrypted=is_decrypted)

    def _with_file(self, entry: Any, *, is_patch: bool = False) -> Object:
        settings = mapping(entry, ("path",))
        if path := settings.get("path"):
            decryptable = Decryptable(sops.format_of(str(path)), is_patch=True) if is_patch else None
            settings["path"] = self._file(path, decryptable)
        return settings

    def _replacement(self, entry: Any) -> Object:
        self._layout.has_replacements = True
        return self._with_file(entry)

    def _file_or_text(self, entry: Any) -> str:
        """Text goes into a file too: what kustomize cannot parse, it tries as an address."""
        return self._add(self._path, entry.encode()) if _is_inline(entry) else self._file(entry)

    def _generator(self, entry: Any, *, is_secret: bool = False) -> Object:
        def keyed(source: Any) -> str:
            key, has_key, path = str(source).partition("=")
            key, path = (key, path) if has_key else (posixpath.basename(key), key)
            return f"{key}={self._file(path, Decryptable(sops.format_of(key)) if is_secret else None)}"

        def env(source: Any) -> str:
            decryptable = Decryptable(sops.format_of(str(source), otherwise="dotenv"), is_env=True)
            return self._file(source, decryptable if is_secret else None)

        settings = self._each(mapping(entry, ("files", "envs", "env")), files=keyed, envs=env)
        return settings | ({"env": self._file(settings["env"])} if settings.get("env") else {})

    def _plugins(self, entry: Any, folders: tuple[str, ...]) -> list[str]:
        if _is_inline(entry):
            return [self._plugin_file(self._path, entry)]
        if (path := self._find(entry, folders[-1])) in self._tree.files:
            return [self._plugin_file(path, self._tree.files[path])]
        # A folder that does more than list plugins could patch an address into one.
        settings = mapping(self._settings_in(path), KEYS)
        if not settings.keys() <= {"apiVersion", "kind", "resources"} or len(folders) >= limits.DEPTH_LIMIT:
            raise NotForeseenError(f"{shown(path)} builds the settings of kustomize's plugins")
        # Counted, so that folders which list each other many times over meet a limit.
        self._add(path, b"")
        return [name for inner in listed(settings, "resources") for name in self._plugins(inner, (*folders, path))]

    def _plugin_file(self, path: str, content: str | bytes) -> str:
        try:
            plugins = bounded_yaml.load(content, only_true_and_false=True)
        except bounded_yaml.YamlError as error:
            raise NotForeseenError(f"{shown(path)} {error.located}") from None
        return self._add(path, "---\n".join(go_yaml.dump(self._plugin(path, plugin)) for plugin in plugins).encode())

    def _plugin(self, path: str, entry: Any) -> Object:
        settings = mapping(entry, _PLUGIN_KEYS)
        if settings.get("apiVersion") != "builtin" or settings.get("kind") not in _BUILT_IN_PLUGINS:
            raise NotForeseenError(f"{shown(path)} needs a plugin or Helm, and nothing is run from a repository")
        settings |= {key: self._file(settings[key]) for key in ("path", "targetFilePath") if settings.get(key)}
        return self._generator(self._each(settings, paths=self._file_or_text, replacements=self._replacement))


def _is_inline(entry: Any) -> bool:
    return isinstance(entry, str) and ("\n" in entry or entry.lstrip().startswith("{"))
