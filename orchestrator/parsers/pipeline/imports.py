"""Finds the files that `import:` names."""

import posixpath
from functools import cache

from orchestrator.parsers.pipeline.document import MAX_VALUES, Document
from orchestrator.parsers.pipeline.errors import did_you_mean, quoted
from orchestrator.parsers.pipeline.file_model import ImportSection
from orchestrator.parsers.pipeline.tree import Tree, is_glob, matching_paths
from orchestrator.parsers.pipeline.yaml_reader import read_yaml

MAX_IMPORTS = 200
MAX_IMPORTED_BYTES = 4 * 2**20


def imported_files(
    document: Document, imports: list[ImportSection], tree: Tree
) -> list[tuple[Document, str | None]]:
    """Each file, with its pool. One that is given a pool is not imported again by a glob."""
    too_many = document.error(
        ("import",),
        f"is too large: over {MAX_IMPORTS} files, {MAX_IMPORTED_BYTES // 2**20} MiB or "
        f"{MAX_VALUES:,} values in all.",
    )
    if len(imports) > MAX_IMPORTS:
        raise too_many
    all_paths = cache(tree.paths)
    wanted: dict[tuple[str, str | None], int] = {}
    for index, entry in enumerate(imports):
        pattern = posixpath.normpath(entry.path)
        paths = matching_paths(pattern, all_paths()) if is_glob(pattern) else [pattern]
        paths = [path for path in paths if path != posixpath.basename(document.name)]
        if not paths:
            raise document.error(("import", index), f"{quoted(entry.path)} matches no config.")
        for path in paths:
            wanted.setdefault((path, entry.pool), index)
        if len(wanted) > MAX_IMPORTS:
            raise too_many

    given_a_pool = {path for path, pool in wanted if pool}
    files = []
    size = 0
    for (path, pool), index in wanted.items():
        if pool is None and path in given_a_pool:
            continue
        content = tree.read(path)
        if content is None:
            hint = did_you_mean(path, _other_spellings(path, tree))
            raise document.error(("import", index), f"there is no file {quoted(path)}.{hint}")
        files.append((read_yaml(path, content), pool))
        size += len(content)
        if size > MAX_IMPORTED_BYTES or sum(file.values for file, _ in files) > MAX_VALUES:
            raise too_many
    return files


def _other_spellings(path: str, tree: Tree) -> list[str]:
    stem = posixpath.splitext(path)[0]
    spellings = (f"{stem}.yml", f"{stem}.yaml", path.replace("\\", "/"))
    return [each for each in spellings if each != path and tree.read(each) is not None]
