"""Users' own code, as modules named by their source, which travels with the tasks.

The files that a plugin imports from beside it count as its source. They become its submodules, so
they clash with no other plugin's, and an edit to one makes a new plugin.
"""

import ast
import builtins
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any, NamedTuple

from .errors import InputError
from .keys import PLUGIN_PREFIX, digest, key_of


class Plugin(NamedTuple):
    filename: str
    source: bytes
    imported: Mapping[str, bytes]  # the files beside it, by their paths from its folder

    @property
    def name(self) -> str:
        own, others = digest(self.source), {f: digest(code) for f, code in self.imported.items()}
        return PLUGIN_PREFIX + (key_of(own, others) if others else own)

    def file_of(self, module: str) -> str | None:
        """Finds a module, such as `tools.filters`, among the imported files."""
        return next((file for file in _files_for(module) if file in self.imported), None)


_plugins: dict[str, Plugin] = {}
_loading = threading.RLock()


def load(filename: str, source: bytes) -> ModuleType:
    """Runs a plugin's source once, with the files that it imports as they are now."""
    return install(Plugin(filename, source, _imported_files(Path(filename), source)))


def install(plugin: Plugin) -> ModuleType:
    """Makes a plugin's module from its sources alone, as a worker must."""
    with _loading:
        if _IMPORTER not in sys.meta_path:
            sys.meta_path.insert(0, _IMPORTER)
        _plugins.setdefault(name := plugin.name, plugin)
        try:
            return import_module(name)
        except BaseException:
            del _plugins[name]
            raise


def loaded() -> list[Plugin]:
    with _loading:
        return [*_plugins.values()]


def copies_of(modules: Iterable[str]) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Lays out these modules' plugins for one folder, and gives them and the files they import."""
    plugins, imported = {}, {}
    for number, name in enumerate(dict.fromkeys(each.partition(".")[0] for each in modules), 1):
        filename, source, others = _plugins[name]
        plugins[f"{number}{'/' if others else '-'}{Path(filename).name}"] = source
        imported |= {f"{number}/{file}": code for file, code in others.items()}
    return plugins, imported


def loaded_module(name: str) -> ModuleType:
    """Returns a module of a loaded plugin. A saved name can reach no other code."""
    if not name.startswith(PLUGIN_PREFIX):
        raise KeyError(name)
    if name.partition(".")[0] not in _plugins:
        raise InputError(
            "a file that the plugin imports from beside it is missing, or is not as it was in the "
            "run. Name the plugin's copy in the system's folder `plugins`, which has them all."
        )
    return import_module(name)


class _Importer(MetaPathFinder, Loader):
    """Serves the modules of plugins from memory."""

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        root, _, module = fullname.partition(".")
        if root not in _plugins:
            return None
        if not module:
            return ModuleSpec(fullname, self, is_package=True)
        if file := _plugins[root].file_of(module):
            return ModuleSpec(fullname, self, is_package=file.endswith("/__init__.py"))
        return None

    def exec_module(self, module: ModuleType) -> None:
        root, _, inner = module.__name__.partition(".")
        filename, source, imported = plugin = _plugins[root]
        if file := plugin.file_of(inner):
            filename, source = str(Path(filename).parent / file), imported[file]
        module.__file__ = filename
        if imported:
            own_import = partial(_import, root)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": own_import}
        exec(compile(source, filename, "exec"), vars(module))


_IMPORTER = _Importer()


def _import(
    root: str,
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    """The `import` statement of the plugin `root`, which looks beside it first, as scripts do."""
    top = name.partition(".")[0]
    if level or not _plugins[root].file_of(top):
        return builtins.__import__(name, globals, locals, fromlist, level)
    module = builtins.__import__(f"{root}.{name}", globals, locals, fromlist)
    return module if fromlist else sys.modules[f"{root}.{top}"]


def _imported_files(plugin: Path, source: bytes) -> dict[str, bytes]:
    """Reads the modules and packages beside a plugin that it imports, directly or not."""
    found, waiting = {}, [(plugin.name, source)]
    for importer, code in waiting:
        for module in _modules_named(code, PurePosixPath(importer)):
            if module.partition(".")[0] == plugin.stem:  # it means an installed one of its name
                continue
            if "." in module and _files_for(module.rpartition(".")[0])[0] not in found:
                continue
            for file in _files_for(module):
                if file not in found and (plugin.parent / file).is_file():
                    found[file] = (plugin.parent / file).read_bytes()
                    waiting.append((file, found[file]))
    return found


def _modules_named(source: bytes, file: PurePosixPath) -> Iterator[str]:
    """Yields each module that a source may import, after the packages that hold it."""
    names: list[list[str]] = []
    with suppress(SyntaxError):  # which running it reports
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name.split(".") for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = file.parts[: -node.level] if node.level else ()
                module = node.module.split(".") if node.module else ()
                names += [[*start, *module, alias.name] for alias in node.names]
    return (".".join(parts[: end + 1]) for parts in names for end in range(len(parts)))


def _files_for(module: str) -> tuple[str, str]:
    path = module.replace(".", "/")
    return f"{path}/__init__.py", f"{path}.py"
