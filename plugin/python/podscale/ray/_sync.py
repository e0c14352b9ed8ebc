"""Copies files to and from a node, to the same places as rsync would. The node needs only sh and tar."""

from __future__ import annotations

import io
import logging
import os
import posixpath
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from podscale._errors import Error, InvalidError
from podscale.provider import Provider
from podscale.ray._excludes import Excludes

logger = logging.getLogger(__name__)

CHUNK = 256 << 10
MAX_FILTER_FILE_BYTES = 1 << 20
# Ray adds these to the head's file_mounts. No pattern may leave them out, since its autoscaler needs them.
RAYS_OWN_FILES = ("~/ray_bootstrap_config.yaml", "~/ray_bootstrap_key.pem")

# This sets $path from $1. As over SSH, a relative path starts at the home directory.
RESOLVE_PATH = 'case $1 in /*) path=$1 ;; "~" | "~/"*) path=$HOME${1#"~"} ;; *) path=$HOME/$1 ;; esac\n'
UNPACK_FOLDER = RESOLVE_PATH + 'mkdir -p "$path" && tar -xzof - -C "$path"'
# A file is first unpacked beside its destination and then moved, so that nothing reads it half written.
UNPACK_FILE = (
    RESOLVE_PATH
    + """case $path in */) path=$path$2 ;; *) [ ! -d "$path" ] || path=$path/$2 ;; esac
mkdir -p "${path%/*}/" && beside=$(mktemp -d "${path%/*}/.podscale-XXXXXX") || exit
trap 'rm -rf "$beside"' EXIT
tar -xzof - -C "$beside" && mv -f "$beside/$2" "$path"
"""
)
PACK = (
    RESOLVE_PATH
    + """[ -e "$path" ] || { echo "$path does not exist" >&2; exit 2; }
case $path in */ | */.) cd "$path" && tar -czf - . ;;
*) cd "${path%/*}/" && if [ -d "$path" ]; then tar -czf - "./${path##*/}"; else tar -czhf - "./${path##*/}"; fi ;; esac
[ $? -le 1 ]  # GNU tar gives 1 for a log that grew as it was read
"""
)


@dataclass(frozen=True)
class Shell:
    """Runs shell scripts on one node."""

    provider: Provider
    node_id: str

    def run(
        self,
        doing: str,
        script: str,
        *args: str,
        stdin: Iterable[bytes] | None = None,
        stdout: Callable[[bytes], object] | None = None,
    ) -> str:
        """Runs a script and returns its standard error. If it fails, `doing` starts the message of the error."""
        stderr = bytearray()
        code = self.provider.exec(
            self.node_id, ["sh", "-c", script, "sh", *args], stdin=stdin, stdout=stdout, stderr=stderr.extend
        )
        messages = stderr.decode(errors="replace").strip()
        if code != 0:
            raise Error(f"{doing} on {self.node_id}: {messages or f'exit code {code}'}")
        return messages


def read_patterns(file: IO[bytes], name: str) -> bytes:
    """Reads a filter file, such as .gitignore."""
    text = file.read(MAX_FILTER_FILE_BYTES + 1)
    if len(text) > MAX_FILTER_FILE_BYTES:
        raise InvalidError(f"{name} is past the limit of 1 MiB for a file of patterns")
    return text


def walk(folder: Path, prefix: str, excludes: Excludes) -> Iterator[tuple[Path, str]]:
    """Yields every path under a folder that is not excluded, with its name in the archive."""
    for name in excludes.filter_files:
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                excludes = excludes.within(prefix, read_patterns(file, str(folder / name)))
    for path in sorted(folder.iterdir()):
        is_folder = path.is_dir() and not path.is_symlink()
        if not excludes.match(prefix + path.name, is_folder):
            yield path, prefix + path.name
            if is_folder:
                yield from walk(path, f"{prefix}{path.name}/", excludes)


def tar_blocks(entries: Iterable[tuple[Path, str]]) -> Iterator[bytes]:
    """Yields a tar archive piece by piece, so that it is never held in memory."""
    # This archive stays empty. It is only used to build the headers.
    with tarfile.open(fileobj=io.BytesIO(), mode="w") as describer:
        for path, name in entries:
            header = describer.gettarinfo(path, name)
            if header is None or header.isdev():
                continue
            header.mtime = int(header.mtime)
            header.uid = header.gid = 0
            header.uname = header.gname = ""
            yield header.tobuf(tarfile.GNU_FORMAT)
            if header.isfile():
                with path.open("rb") as file:
                    for start in range(0, header.size, CHUNK):
                        size = min(CHUNK, header.size - start)
                        chunk = file.read(size)
                        if len(chunk) < size:
                            raise Error(f"{path} shrank while it was being copied")
                        yield chunk
                yield bytes(-header.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def pack(entries: Iterable[tuple[Path, str]]) -> Iterator[bytes]:
    """Yields a gzipped tar archive piece by piece."""
    compressor = zlib.compressobj(1, wbits=31)  # 31 selects the gzip format.
    yield from filter(None, map(compressor.compress, tar_blocks(entries)))
    yield compressor.flush()


def upload(shell: Shell, source: str, target: str, excludes: Excludes) -> None:
    """Copies a file or folder to a node. As in rsync, a folder with a trailing slash stands for its contents."""
    given = Path(source).expanduser()
    path = given.resolve(strict=True)
    doing = f"writing {target}"
    if os.path.basename(source) in ("", ".", "..") and path.is_dir():
        shell.run(doing, UNPACK_FOLDER, target, stdin=pack(walk(path, "", excludes)))
    elif excludes.match(given.name, path.is_dir()) and target not in RAYS_OWN_FILES:
        logger.warning("%s is not copied, because rsync_exclude leaves it out", source)
    elif not path.is_dir():
        shell.run(doing, UNPACK_FILE, target, given.name, stdin=pack([(path, given.name)]))
    else:
        entries = [(path, given.name), *walk(path, given.name + "/", excludes)]
        shell.run(doing, UNPACK_FOLDER, target, stdin=pack(entries))


def is_harmless(tar_warning: str) -> bool:
    return "changed as we read it" in tar_warning or "socket ignored" in tar_warning


def download(shell: Shell, source: str, target: str, excludes: Excludes) -> None:
    """Copies a file or folder from a node. It writes nothing until all has arrived, and nothing outside the target."""
    destination = Path(target).expanduser()
    with tempfile.TemporaryFile() as received:
        messages = shell.run(f"reading {source}", PACK, source, stdout=received.write)
        if not all(map(is_harmless, messages.splitlines())):
            raise Error(f"reading {source} on {shell.node_id}: {messages}")
        received.seek(0)
        try:
            with tarfile.open(fileobj=received, mode="r:gz") as archive:
                into_folder = target.endswith("/") or destination.is_dir()
                unpack(archive, destination, into_folder=into_folder, excludes=excludes)
        except tarfile.TarError as error:
            raise Error(f"unpacking {source} from {shell.node_id}: {error}") from None


def unpack(archive: tarfile.TarFile, destination: Path, *, into_folder: bool, excludes: Excludes) -> None:
    """Extracts an archive into `destination`. Without `into_folder`, a single file becomes `destination` itself."""
    members = archive.getmembers()
    if len(members) == 1 and not into_folder and members[0].isfile() and (content := archive.extractfile(members[0])):
        if excludes.match(posixpath.normpath(members[0].name), False):
            return
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.open("wb") as file:
            shutil.copyfileobj(content, file)
        destination.chmod(members[0].mode & 0o777)
        return
    for member in members:
        member.name = posixpath.normpath(member.name)
    wanted = without_excluded(archive, excludes)
    if not hasattr(tarfile, "tar_filter"):
        raise Error("this Python cannot unpack an archive safely; use its latest patch release")
    destination.mkdir(parents=True, exist_ok=True)
    archive.extractall(destination, wanted, filter=confine)


def with_filter_files(
    archive: tarfile.TarFile, folder: str, filters: list[tarfile.TarInfo], excludes: Excludes
) -> Excludes:
    """Adds the patterns of those filter files, such as .gitignore, that lie in one folder of an archive."""
    for member in filters:
        if posixpath.dirname(member.name) != folder:
            continue
        try:
            content = archive.extractfile(member)
        except (KeyError, RecursionError):
            raise Error(f"{member.name} is a link that leads out of what is copied, so it cannot be read") from None
        if content:
            excludes = excludes.within(posixpath.join(folder, ""), read_patterns(content, member.name))
    return excludes


def without_excluded(archive: tarfile.TarFile, excludes: Excludes) -> list[tarfile.TarInfo]:
    """Leaves out devices, excluded members, and everything inside an excluded folder."""
    members = archive.getmembers()
    filters = [member for member in members if posixpath.basename(member.name) in excludes.filter_files]
    # These are the rules inside each folder. The top has filter files only if it is itself the folder that is copied.
    inside = {"": excludes}
    left_out = set()
    wanted = []
    for member in members:
        parent = posixpath.dirname(member.name)
        rules = inside.get(parent, excludes)
        if member.name == ".":
            inside[""] = with_filter_files(archive, "", filters, excludes)
        elif member.isdev() or parent in left_out or rules.match(member.name, member.isdir()):
            left_out.add(member.name)
        else:
            wanted.append(member)
            if member.isdir():
                inside[member.name] = with_filter_files(archive, member.name, filters, rules)
    return wanted


def confine(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
    """An extraction filter that keeps every write inside `destination`.

    As with rsync, a symbolic link may point anywhere, but nothing is written through one to the outside.
    """
    if not member.issym():
        return tarfile.data_filter(member, destination)
    # data_filter would reject the link's target, so have it check only the folder in which the link is created.
    folder, name = posixpath.split(member.name)
    tarfile.data_filter(tarfile.TarInfo(posixpath.join(folder or ".", "." if name != ".." else name)), destination)
    return member.replace(name=member.name.lstrip("/"), uid=os.getuid(), gid=os.getgid(), uname="", gname="")
