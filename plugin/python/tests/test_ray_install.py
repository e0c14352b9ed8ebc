import io
import platform
import tarfile

from podscale import _programs
from podscale.ray._install import install


class Head:
    """A shell that says it has this machine's platform, and keeps the archive that it is sent."""

    def run(self, what, script, *args, stdout=None, stdin=None):
        if stdout:
            stdout(f"{platform.system()} {platform.machine()}\n".encode())
        else:
            self.archive = stdin if isinstance(stdin, bytes) else b"".join(stdin)


def test_of_the_wheels_programs_only_the_plugin_goes_to_the_head():
    assert list((_programs.PACKAGE / "bin").glob("podscale-kubernetes-linux-*.tar.gz"))
    head = Head()
    install(head)
    with tarfile.open(fileobj=io.BytesIO(head.archive)) as archive:
        programs = [name for name in archive.getnames() if name.startswith("podscale/bin/")]
    assert programs == ["podscale/bin/" + _programs.PLUGIN]
