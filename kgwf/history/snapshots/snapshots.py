"""Takes, finds, restores and drops snapshots."""

from __future__ import annotations

import builtins
import logging
import re
import tempfile
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from kgwf import limits, vocab
from kgwf.errors import ConflictError, DataError, NotFoundError, StoreError, UnavailableError
from kgwf.history.progress import Progress, report
from kgwf.history.snapshots import commits, compare, contents, layout, trees
from kgwf.history.snapshots.commits import Snapshot, Stored
from kgwf.knowledge import archive
from kgwf.store import Store
from kgwf.store.content import Content, FolderContent

if TYPE_CHECKING:
    from kgwf.history.snapshots.git import Git

LATEST = "latest"
_CHANGE_HASH = re.compile(rf'^<[^>]*> <{vocab.WF}changeHash> "(\w+)"'.encode(), re.MULTILINE)


class Snapshots:
    """A repository of snapshots. A `ref` is a label, an id or its beginning, a root or "latest"."""

    def __init__(self, repository: Path) -> None:
        self.repository = Path(repository).expanduser().resolve()

    def _open(self, *, write: bool = False) -> AbstractContextManager[Git]:
        from kgwf.history.snapshots import git  # dulwich is slow to import

        return git.opened(self.repository, write=write)

    def take(
        self,
        store: Store,
        label: str | None,
        at: datetime,
        progress: Progress | None = None,
        *,
        unless_same: bool = False,
        content: Content | None = None,
    ) -> Snapshot:
        """Commit the store as it is now. `progress` gets the graphs done, and their total.

        With `unless_same`, an unchanged store gives the newest snapshot again.
        `content` has the content of its files.
        """
        label, term = _checked(label), store.term
        with self._open(write=True) as git:
            last = next(commits.read(git), None)
            previous = last.tree if last else None
            with store.frozen(last.mark if last else None) as (copy, mark, changed):
                if changed is None:
                    tree, index = trees.write(git, copy, copy.graphs(), None, progress)
                else:
                    tree, index = trees.write(git, copy, changed, previous, progress)
                if content:
                    tree = contents.write(git, copy, content, tree, previous)
            git.flush()
            if unless_same and last and tree == previous:
                return last.snapshot
            cases = sum(count for count, _ in index.values())
            count = compare.count_changed_cases(git, previous, tree)
            snapshot = Snapshot("", label, at, cases, count, layout.root_of(index))
            snapshot = commits.add(git, Stored(snapshot, tree, mark), git.tip())
            git.flush()
            try:
                store.confirm_lead(term)
            except UnavailableError:  # a later leader may have erased what this one holds
                with suppress(ConflictError):
                    git.require_sole_branch()
                    git.delete_unreachable()
                raise
            git.publish(snapshot.id.encode())
            return snapshot

    def list(self) -> builtins.list[Snapshot]:
        """List the snapshots, oldest first."""
        return self._those(lambda git, tree: True)

    def _those(self, fits: Callable[[Git, bytes], object]) -> builtins.list[Snapshot]:
        """List the snapshots whose tree fits, oldest first."""
        try:
            with self._open() as git:
                return [each.snapshot for each in commits.read(git) if fits(git, each.tree)][::-1]
        except NotFoundError:  # there is no repository yet
            return []

    def find(self, ref: str) -> Snapshot:
        with self._open() as git:
            return _find(git, ref).snapshot

    def restore(self, ref: str, into: Path, *, overwrite: bool = False) -> Snapshot:
        """Create a store from a snapshot.

        Overwriting keeps the other files in the store's folder.
        """
        with self._open() as git:
            stored = _find(git, ref)

            def everything() -> Iterator[bytes]:  # read once the folder is locked and accepted
                contents.restore(git, stored.tree, FolderContent(Path(into).expanduser()))
                yield from _nquads(git, stored)

            Store.create(into, everything(), overwrite=overwrite)
            return stored.snapshot

    @contextmanager
    def store_at(self, ref: str) -> Iterator[Store]:
        """Open a temporary store that holds a snapshot."""
        with tempfile.TemporaryDirectory(prefix="kgwf-") as folder:
            with self._open() as git:
                Store.create(Path(folder), _nquads(git, _find(git, ref)), durable=False)
            with Store(Path(folder), durable=False) as store:
                yield store

    def diff(self, a: str, b: str) -> compare.Diff:
        """Return what changed from the first snapshot to the second."""
        with self._open() as git:
            return compare.diff(git, _find(git, a).tree, _find(git, b).tree)

    def heads(self, ref: str) -> layout.Heads:
        """Return each case's number of steps and head hash, as the snapshot's root covers them."""
        with self._open() as git:
            snapshot, tree, _ = _find(git, ref)
            heads: layout.Heads = {}
            for is_bucket, id in git.folder(trees.find(git, tree, layout.CASES)).values():
                heads |= trees.read_heads(git, id, layout.HEADS) if is_bucket else {}
        if layout.merkle_root(heads) != snapshot.root:
            raise ConflictError(
                f"Snapshot {snapshot.id[:12]} in {self.repository} has been altered: "
                "its chain heads do not give its Merkle root."
            )
        return heads

    def change_hashes(self, ref: str) -> set[str]:
        """Return the hashes of the changes of knowledge that a snapshot holds."""
        folder, name = layout.path(vocab.CHANGE_GRAPH)
        with self._open() as git:
            files = git.folder(trees.find(git, _find(git, ref).tree, folder))
            parts = trees.parts(git, files.get(name))
            return {found.decode() for part in parts for found in _CHANGE_HASH.findall(part)}

    def among(self, ref: str, heads: layout.Heads) -> builtins.list[str]:
        """Return the cases that a snapshot holds with the given head, in readable files."""
        held = sorted(case for case, _ in heads.items() & self.heads(ref).items())
        found = []
        with self._open() as git:
            tree = _find(git, ref).tree
            for bucket, cases in groupby(sorted(held, key=layout.bucket), layout.bucket):
                files = git.folder(trees.find(git, tree, layout.CASES, bucket))
                for case in cases:
                    parts = trees.parts(git, files.get(layout.path(vocab.CASE + case)[-1]))
                    # Every part is read, which checks it against its hash.
                    if sum(heads[case][1].encode() in part for part in parts):
                        found.append(case)
        return sorted(found)

    def lacking(self, ref: str, ids: Iterable[str]) -> set[str]:
        """Return those of these files whose content a snapshot cannot give."""
        with self._open() as git:
            tree = _find(git, ref).tree
            return {id for id in ids if not contents.has(git, tree, id)}

    def sweep(self) -> None:
        """Delete what an interrupted write has left, since no list of snapshots would name it."""
        try:
            with self._open() as git:
                if not git.is_unfinished:
                    return
            self.drop([])
        except NotFoundError:  # there is no repository yet
            pass
        except (ConflictError, StoreError) as error:
            logging.getLogger("kgwf").warning(
                "An interrupted snapshot may have left erased data in %s. Run `git gc "
                "--prune=now` there, and delete the file kgwf-unfinished. %s",
                self.repository,
                error,
            )

    def holding(self, case_id: str) -> builtins.list[Snapshot]:
        """List the snapshots that hold a case, oldest first."""
        path = layout.path(vocab.CASE + case_id)
        return self._those(lambda git, tree: trees.find(git, tree, *path))

    def having(self, test: Callable[[bytes], bool]) -> builtins.list[Snapshot]:
        """List the snapshots with an N-Quads file that passes a test, oldest first."""

        @cache  # snapshots share most of their files
        def has(git: Git, is_folder: bool, id: bytes) -> bool:
            if not is_folder:
                return test(git.file(id))
            entries = git.folder(id).items()
            return any(has(git, *e) for name, e in entries if e[0] or name.endswith(layout.SUFFIX))

        return self._those(lambda git, tree: has(git, True, tree))

    def drop(self, refs: Iterable[str]) -> builtins.list[Snapshot]:
        """Take snapshots out of the history, and delete what only they held.

        Later snapshots get new ids. With no refs, it finishes a drop that was interrupted.
        """
        with self._open(write=True) as git:
            ids = {_find(git, ref).snapshot.id for ref in refs}
            git.require_sole_branch()
            dropped, parent, previous = [], None, None
            for snapshot, tree, mark in reversed([*commits.read(git)]):
                if snapshot.id in ids:
                    dropped.append(snapshot)
                    continue
                if dropped:
                    count = compare.count_changed_cases(git, previous, tree)
                    stored = Stored(replace(snapshot, changed=count), tree, mark)
                    snapshot = commits.add(git, stored, parent)
                parent, previous = snapshot.id.encode(), tree
            git.publish(parent)
            git.delete_unreachable()
            return dropped


def _checked(label: str | None) -> str | None:
    if label is not None and not isinstance(label, str):
        raise DataError(f"A snapshot's label is a text, not {label!r:.60}.")
    label = (label or "").strip()
    if label == LATEST:
        raise DataError(f'"{LATEST}" always means the newest snapshot. Choose another label.')
    if len(label) > limits.LABEL_CHARACTERS or any(map(_unfit, label)):
        raise DataError(
            f"A snapshot's label is one line of text, of at most {limits.LABEL_CHARACTERS} "
            "characters."
        )
    return label or None


def _unfit(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cs")  # controls, and lone surrogates


def _find(git: Git, ref: str) -> Stored:
    """Find a snapshot by a ref.

    A label takes precedence over the beginning of an id, and means the newest snapshot that has it.
    """
    if not isinstance(ref, str):
        raise DataError(f"A snapshot is named by its label, its id or its root, not {ref!r:.60}.")
    ref = ref.strip()
    seen = []
    for stored in commits.read(git):
        if ref in (LATEST, stored.snapshot.label, stored.snapshot.id, stored.snapshot.root):
            return stored
        seen.append(stored)
    matches = [stored for stored in seen if ref and stored.snapshot.id.startswith(ref.lower())]
    if len(matches) > 1:
        raise ConflictError(
            f"{len(matches)} snapshots have ids that begin {ref!r}. Give more of it."
        )
    if not matches:
        names = ", ".join(s.snapshot.label or s.snapshot.id[:12] for s in seen[:5])
        hint = f"The newest are: {names}." if seen else "Take one first."
        raise NotFoundError(f"There is no snapshot {ref!r} in {git.path}. {hint}")
    return matches[0]


def _nquads(git: Git, stored: Stored) -> Iterator[bytes]:
    files = _reporting(trees.parts(git, (True, stored.tree)), stored.snapshot.cases)
    return trees.joined(archive.stored_nquads(files))


def _reporting(files: Iterable[bytes], cases: int) -> Iterator[bytes]:
    """Pass the files through and report progress, counting each file as about one case."""
    for done, file in enumerate(files, 1):
        yield file
        report(min(done, cases), cases)
