"""Copies files to and from a node as rsync would place them. The node needs only sh and tar."""

from __future__ import annotations

import io
import os
import posixpath
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from podscale._errors import Error
from podscale.provider import Provider
from podscale.ray._excludes import Excludes

CHUNK = 256 << 10

# As over SSH, a path that is not absolute starts at home.
AT_HOME = 'case $1 in /*) path=$1 ;; "~" | "~/"*) path=$HOME${1#"~"} ;; *) path=$HOME/$1 ;; esac\n'
UNPACK_FOLDER = AT_HOME + 'mkdir -p "$path" && tar -xzof - -C "$path"'
# It is unpacked beside its place first, so that nothing reads half of it.
UNPACK_FILE = (
    AT_HOME
    + """case $path in */) path=$path$2 ;; *) [ ! -d "$path" ] || path=$path/$2 ;; esac
mkdir -p "${path%/*}/" && beside=$(mktemp -d "${path%/*}/.podscale-XXXXXX") || exit
trap 'rm -rf "$beside"' EXIT
tar -xzof - -C "$beside" && mv -f "$beside/$2" "$path"
"""
)
PACK = (
    AT_HOME
    + """[ -e "$path" ] || { echo "$path does not exist" >&2; exit 2; }
case $path in */ | */.) cd "$path" && tar -czf - . ;;
*) cd "${path%/*}/" && if [ -d "$path" ]; then tar -czf - "./${path##*/}"; else tar -czhf - "./${path##*/}"; fi ;; esac
[ $? -le 1 ]  # GNU tar gives 1 for a log that grew as it was read
"""
)


@dataclass(frozen=True)
class Shell:
    provider: Provider
    node_id: str

    def run(
        self, doing: str, script: str, *args: str, stdin: Iterable[bytes] | None = None, stdout: Callable[[bytes], object] | None = None
    ) -> str:
        """Returns what the script complained of, if it succeeded all the same."""
        stderr = bytearray()
        code = self.provider.exec(self.node_id, ["sh", "-c", script, "sh", *args], stdin=stdin, stdout=stdout, stderr=stderr.extend)
        complaint = stderr.decode(errors="replace").strip()
        if code != 0:
            raise Error(f"{doing} on {self.node_id}: {complaint or f'exit code {code}'}")
        return complaint


def walk(folder: Path, prefix: str, excludes: Excludes) -> Iterator[tuple[Path, str]]:
    """Yields what lies in a folder, each with its name in the archive."""
    for name in excludes.filter_files:
        if (folder / name).is_file():
            excludes = excludes.within(prefix, (folder / name).read_text(errors="replace").splitlines())
    for path in sorted(folder.iterdir()):
        is_folder = path.is_dir() and not path.is_symlink()
        if not excludes.match(prefix + path.name, is_folder):
            yield path, prefix + path.name
            if is_folder:
                yield from walk(path, f"{prefix}{path.name}/", excludes)


def blocks(entries: Iterable[tuple[Path, str]]) -> Iterator[bytes]:
    """A tar archive, made as it is read."""
    with tarfile.open(fileobj=io.BytesIO(), mode="w") as describer:
        for path, name in entries:
            header = describer.gettarinfo(path, name)
            if header is None or header.isdev():
                continue
            header.mtime, header.uid, header.gid, header.uname, header.gname = int(header.mtime), 0, 0, "", ""
            yield header.tobuf(tarfile.GNU_FORMAT)
            if header.isfile():
                with path.open("rb") as file:
                    for start in range(0, header.size, CHUNK):
                        size = min(CHUNK, header.size - start)
                        if len(chunk := file.read(size)) < size:
                            raise Error(f"{path} shrank while it was being copied")
                        yield chunk
                yield bytes(-header.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def pack(entries: Iterable[tuple[Path, str]]) -> Iterator[bytes]:
    compressor = zlib.compressobj(1, wbits=31)
    yield from filter(None, map(compressor.compress, blocks(entries)))
    yield compressor.flush()


def upload(shell: Shell, source: str, target: str, excludes: Excludes) -> None:
    """A folder's name with a slash at its end stands for its contents."""
    given = Path(source).expanduser()
    path, doing = given.resolve(strict=True), f"writing {target}"
    if not path.is_dir():
        shell.run(doing, UNPACK_FILE, target, given.name, stdin=pack([(path, given.name)]))
    elif os.path.basename(source) in ("", ".", ".."):
        shell.run(doing, UNPACK_FOLDER, target, stdin=pack(walk(path, "", excludes)))
    else:
        shell.run(doing, UNPACK_FOLDER, target, stdin=pack([(path, given.name), *walk(path, given.name + "/", excludes)]))


def download(shell: Shell, source: str, target: str, excludes: Excludes) -> None:
    """Nothing is written until all has arrived, and never outside the target."""
    destination = Path(target).expanduser()
    with tempfile.TemporaryFile() as received:
        complaint = shell.run(f"reading {source}", PACK, source, stdout=received.write)
        if complaint and not all("changed as we read it" in line or "socket ignored" in line for line in complaint.splitlines()):
            raise Error(f"reading {source} on {shell.node_id}: {complaint}")
        received.seek(0)
        try:
            with tarfile.open(fileobj=received, mode="r:gz") as archive:
                unpack(archive, destination, into_folder=target.endswith("/") or destination.is_dir(), excludes=excludes)
        except tarfile.TarError as error:
            raise Error(f"unpacking {source} from {shell.node_id}: {error}") from None


def unpack(archive: tarfile.TarFile, destination: Path, *, into_folder: bool, excludes: Excludes) -> None:
    members = archive.getmembers()
    if len(members) == 1 and not into_folder and members[0].isfile() and (content := archive.extractfile(members[0])):
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.open("wb") as file:
            shutil.copyfileobj(content, file)
        destination.chmod(members[0].mode & 0o777)
        return
    for member in members:
        member.name = posixpath.normpath(member.name)
        if member.isfile() and posixpath.basename(member.name) in excludes.filter_files and (content := archive.extractfile(member)):
            excludes = excludes.within(member.name[: member.name.rfind("/") + 1], content.read().decode(errors="replace").splitlines())
    left_out, wanted = set(), []
    for member in members:
        if member.name == "." or member.isdev():
            continue
        if posixpath.dirname(member.name) in left_out or excludes.match(member.name, member.isdir()):
            left_out.add(member.name)
        else:
            wanted.append(member)
    if not hasattr(tarfile, "tar_filter"):
        raise Error("this Python cannot unpack an archive safely; use its latest patch release")
    destination.mkdir(parents=True, exist_ok=True)
    archive.extractall(destination, wanted, filter=confined)


def confined(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
    """A symbolic link may point anywhere, as rsync's do. Nothing is written through one."""
    if not member.issym():
        return tarfile.data_filter(member, destination)
    folder, name = posixpath.split(member.name)
    tarfile.data_filter(tarfile.TarInfo(posixpath.join(folder or ".", "." if name != ".." else name)), destination)
    return member.replace(name=member.name.lstrip("/"), uid=os.getuid(), gid=os.getgid(), uname="", gname="")
