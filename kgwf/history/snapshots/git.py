"""Uses a git repository as a store of objects, and writes so that a crash damages nothing.

dulwich supplies the formats. Files are put in place here, because dulwich does not sync folders,
and the lock files that it leaves when killed would block every later snapshot.
"""

import hashlib
import os
import shutil
import struct
import threading
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from dulwich.errors import ApplyDeltaError, ChecksumMismatch, FileFormatException, NotGitRepository
from dulwich.objects import Blob, Commit, ObjectID, ShaFile, Tree
from dulwich.pack import load_pack_index, write_pack
from dulwich.refs import Ref
from dulwich.repo import Repo

from kgwf.errors import ConflictError, NotFoundError, StoreError
from kgwf.history.snapshots import repository_kinds
from kgwf.history.snapshots.branches import MAIN, Branches
from kgwf.store.files import replace_file, sync_file, sync_folder
from kgwf.store.lock import Lock

Entries = dict[str, tuple[bool, bytes]]  # name: whether it is a folder, and its id

_PACK_BYTES = 32 * 2**20  # held in memory before they are written
_PACK_OBJECTS = 200  # fewer are written loose, lest each small snapshot leave a pack
_FOLDER, _FILE = 0o040000, 0o100644
_LOCK, _SCRATCH = "kgwf.lock", "kgwf-scratch"
_UNFINISHED = "kgwf-unfinished"  # a write has not ended, so objects may belong to no snapshot
_CONFIG = b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n"
_DAMAGE = (ApplyDeltaError, ChecksumMismatch, FileFormatException, struct.error, zlib.error)
_one_writer = threading.RLock()  # threads take turns, where the file lock would refuse them


@contextmanager
def opened(path: Path, *, write: bool = False) -> Iterator["Git"]:
    """Open a repository. For writing it is locked, and created if it does not exist."""
    try:
        with ExitStack() as cleanup:
            control = path / ".git" if (path / ".git").is_dir() else path
            repository_kinds.require_usual(path, control)
            if not (control / "HEAD").exists():
                _refuse_foreign(path)
                if not write:
                    raise NotFoundError(f"There are no snapshots in {path}. Take one first.")
            if write:
                cleanup.enter_context(_one_writer)
                path.mkdir(parents=True, exist_ok=True)
                cleanup.callback(Lock(control / _LOCK, f"The repository {path}").release)
                shutil.rmtree(control / _SCRATCH, ignore_errors=True)
                (control / _SCRATCH).mkdir()
                cleanup.callback(shutil.rmtree, control / _SCRATCH, ignore_errors=True)
                if not (control / "HEAD").exists():
                    _create(path)
            git = Git(path, cleanup.enter_context(Repo(path)))
            yield git
            if git.has_marked:
                (control / _UNFINISHED).unlink(missing_ok=True)
    except (OSError, NotGitRepository, *_DAMAGE) as error:
        raise StoreError(f"The snapshots in {path} cannot be used: {error}") from None


def _refuse_foreign(path: Path) -> None:
    own = {_LOCK, _SCRATCH, "objects", "refs", "config", "lost+found"}
    if path.is_file() or any(e.name not in own and e.name[0] != "." for e in path.glob("*")):
        raise StoreError(
            f"{path} is not a git repository of snapshots. Name one, or a new or empty folder."
        )


def _create(path: Path) -> None:
    for folder in ("objects/pack", "objects/info", "refs/heads", "refs/tags"):
        (path / folder).mkdir(parents=True, exist_ok=True)
        sync_folder((path / folder).parent)
    replace_file(path / "config", _CONFIG)
    replace_file(path / "HEAD", b"ref: %s\n" % MAIN)  # last, as it makes this a repository
    sync_folder(path.parent)


class Git:
    def __init__(self, path: Path, repo: Repo) -> None:
        self.path = path
        self._repo = repo
        self._control = Path(repo.controldir())
        self._branches = Branches(repo, self._get)
        self._objects = self._control / "objects"
        self.scratch = self._control / _SCRATCH
        self._unwritten: dict[bytes, ShaFile] = {}
        self._unwritten_bytes = 0
        self.has_marked = False  # the repository, as unfinished

    @property
    def is_unfinished(self) -> bool:
        """Whether a write was interrupted, or is under way."""
        return (self._control / _UNFINISHED).exists()

    def tip(self) -> bytes | None:
        return next(iter(self._branches.tips()), None)

    def _get(self, id: bytes) -> Any:
        try:
            kind, content = self._repo.object_store.get_raw(ObjectID(id))
            found = ShaFile.from_raw_string(kind, content)
            header = b"%s %d\0" % (found.type_name, len(content))
            if hashlib.sha1(header + content, usedforsecurity=False).hexdigest().encode() == id:
                return found
        except (KeyError, ValueError, AssertionError, *_DAMAGE):
            pass
        raise StoreError(
            f"The snapshots in {self.path} are damaged: object {id.decode(errors='replace')} is "
            "missing or altered. Use another clone of the repository, or an earlier snapshot."
        )

    def file(self, id: bytes) -> bytes:
        return bytes(self._get(id).data)

    def folder(self, id: bytes | None) -> Entries:
        entries = self._get(id).iteritems() if id else ()
        return {name.decode(): (mode == _FOLDER, sha) for name, mode, sha in entries}

    def commits(self) -> Iterator[tuple[bytes, bytes, str]]:
        """Yield the id, tree and message of each commit, newest first."""
        for commit in self._branches.commits():
            yield commit.id, commit.tree, commit.message.decode(errors="replace")

    def add_file(self, content: bytes) -> bytes:
        return self._add(Blob.from_string(content))

    def add_folder(self, entries: Entries) -> bytes:
        tree = Tree()
        for name, (is_folder, id) in entries.items():
            tree.add(name.encode(), _FOLDER if is_folder else _FILE, ObjectID(id))
        return self._add(tree)

    def add_commit(self, tree: bytes, parent: bytes | None, message: str, seconds: int) -> bytes:
        commit = Commit()
        commit.tree = ObjectID(tree)
        commit.parents = [ObjectID(parent)] if parent else []
        commit.author = commit.committer = b"kgwf <kgwf@localhost>"
        commit.author_time = commit.commit_time = max(seconds, 0)
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = message.encode()
        return self._add(commit)

    def _add(self, new: ShaFile) -> bytes:
        self._unwritten[new.id] = new
        self._unwritten_bytes += new.raw_length()
        if self._unwritten_bytes > _PACK_BYTES:
            self.flush()
        return new.id

    def flush(self) -> None:
        if not self.is_unfinished:
            replace_file(self._control / _UNFINISHED, b"", drafts=self.scratch)
            self.has_marked = True
        objects = list(self._unwritten.values())
        self._unwritten, self._unwritten_bytes = {}, 0
        if len(objects) >= _PACK_OBJECTS:
            self._write_pack(objects)
            return
        for each in objects:
            name = each.id.decode()
            (self._objects / name[:2]).mkdir(exist_ok=True)
            path = self._objects / name[:2] / name[2:]
            replace_file(path, each.as_legacy_object(), drafts=self.scratch)
        sync_folder(self._objects)

    def _write_pack(self, objects: list[ShaFile]) -> None:
        draft = self.scratch / "pack"
        checksum, _ = write_pack(str(draft), objects, self._repo.object_format, compression_level=3)
        path = self._objects / "pack" / f"pack-{checksum.hex()}"
        path.parent.mkdir(exist_ok=True)
        for suffix in (".pack", ".idx"):  # a pack counts once it has an index
            with draft.with_suffix(suffix).open("ab") as file:
                sync_file(file.fileno())
            if not path.with_suffix(suffix).exists():
                draft.with_suffix(suffix).replace(path.with_suffix(suffix))
            sync_folder(path.parent)

    def _branch(self) -> Ref:
        if branch := self._branches.own():
            return branch
        newest = (self.tip() or b"").decode()
        raise ConflictError(
            f"No snapshot can be added to {self.path}: each of its branches has parted from the "
            f"newest snapshot. Give that one a branch: git branch NAME {newest}"
        )

    def publish(self, commit: bytes | None) -> None:
        """Point the branch at a commit, once all that it needs is on disk."""
        self.flush()
        branch = self._branch()
        path = self._control / os.fsdecode(branch)
        if commit:
            if not path.parent.exists():  # git removes the folder of `a/b` when it packs its refs
                path.parent.mkdir(parents=True)
                sync_folder(path.parent.parent)
            replace_file(path, commit + b"\n", drafts=self.scratch)
        else:
            self._repo.refs.remove_if_equals(branch, None)
            path.parent.mkdir(parents=True, exist_ok=True)
            sync_folder(path.parent)

    def require_sole_branch(self) -> None:
        """Refuse if anything else refers to a commit, since that would keep its data on disk."""
        others = self._branches.others()
        if others or not self._repo.bare:
            holder = others[0].decode(errors="replace") if self._repo.bare else "its working tree"
            raise ConflictError(
                f"Snapshots cannot be dropped from {self.path}, since {holder} would keep their "
                "data. That takes a bare repository with one branch and no tags."
            )

    def delete_unreachable(self) -> None:
        reachable: set[bytes] = set()
        for id, tree, _ in self.commits():
            reachable.add(id)
            self._reach(tree, reachable)
        # git's own indexes and logs would name what is gone.
        for folder in ("logs", "objects/info/commit-graphs"):
            shutil.rmtree(self._control / folder, ignore_errors=True)
        stale = [*self._objects.glob("info/commit-graph"), *self._objects.glob("pack/multi-pack-*")]
        self._delete(stale)
        for index in list(self._objects.glob("pack/*.idx")):
            self._repack(index.with_suffix(""), reachable)
        loose = self._objects.glob("??/*")
        self._delete([p for p in loose if (p.parent.name + p.name).encode() not in reachable])
        packs = self._objects.glob("pack/*")
        self._delete([path for path in packs if not path.with_suffix(".idx").exists()])
        (self._control / _UNFINISHED).unlink(missing_ok=True)

    def _reach(self, tree: bytes, reachable: set[bytes]) -> None:
        if tree not in reachable:
            reachable.add(tree)
            for is_folder, id in self.folder(tree).values():
                if is_folder:
                    self._reach(id, reachable)
                reachable.add(id)

    def _repack(self, pack: Path, reachable: set[bytes]) -> None:
        """Rewrite the objects of a pack that are still needed, and remove the pack's index."""
        index = pack.with_suffix(".idx")
        with closing(load_pack_index(index, self._repo.object_format)) as listing:
            ids = set(listing)
        if not ids <= reachable:
            for id in sorted(ids & reachable):
                self._add(self._get(id))
            self.flush()
            self._repo.object_store.close()  # Windows deletes no open file
            self._delete([index])

    def _delete(self, paths: list[Path]) -> None:
        for path in paths:
            path.chmod(0o644)  # nor one that is read-only, as git's are
            path.unlink()
        for folder in {path.parent for path in paths}:
            sync_folder(folder)
