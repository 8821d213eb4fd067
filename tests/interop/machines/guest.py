"""A virtual machine under QEMU's software emulation, with one processor and no network."""

import lzma
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

EMULATORS = {
    "amd64": (["qemu-system-x86_64", "-cpu", "Nehalem"], "ttyS0"),
    "arm64": (["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72"], "ttyAMA0"),
}
MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "crc32c_generic", "ext4"]
# What these turn off is slow to emulate, and no gate rests on it.
FASTER = "mitigations=off norandmaps init_on_alloc=0 cryptomgr.notests"
# Only for a guest that hangs. What runs in it has its own, by the guest's clock.
PATIENCE_S = 3600


def make_ram_disk(tree, folder):
    """`init`, with busybox and the modules that lead to the disk, numbered in their order."""
    (modules,) = tree.glob("usr/lib/modules/*")
    query = ["/sbin/modprobe", "--config=/dev/null", "--dirname", tree, "--show-depends", "--all"]
    query += ["--set-version", modules.name, *MODULES]
    lines = subprocess.check_output(query, text=True).splitlines()
    paths = dict.fromkeys(Path(line.split()[1]) for line in lines if line.startswith("insmod"))
    files = folder / "files"
    files.mkdir()
    for number, path in enumerate(paths):
        content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        (files / f"{number:02}.ko").write_bytes(content)
    shutil.copy(tree / "usr/bin/busybox", files)
    shutil.copy(Path(__file__).with_name("init"), files)
    names = "\n".join(path.name for path in files.iterdir()).encode()
    archive = subprocess.check_output(["cpio", "--quiet", "-oHnewc"], input=names, cwd=files)
    (folder / "initrd").write_bytes(archive)
    return folder / "initrd"


class Guest:
    def __init__(self, architecture, tree, disk):
        self.folder = Path(tempfile.mkdtemp(prefix="cage-machine-"))
        emulator, console = EMULATORS[architecture]
        (kernel,) = tree.glob("boot/vmlinuz-*")
        self.qemu = subprocess.Popen(
            [
                *[*emulator, "-accel", "tcg", "-m", "2G", "-nic", "none"],
                *["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"],
                # A busy guest's clock counts instructions, a nanosecond each. So its timeouts and
                # delays do not depend on how slow the emulation is, or how busy the host.
                *["-icount", "shift=0"],
                *["-kernel", kernel, "-initrd", make_ram_disk(tree, self.folder)],
                *["-append", f"console={console} panic=-1 quiet {FASTER}"],
                *["-serial", f"file:{self.folder}/console"],
                *["-drive", f"file={disk},format=raw,if=virtio,snapshot=on"],
                *["-device", "virtio-rng-pci", "-device", "virtio-serial-pci"],
                *["-chardev", "stdio,id=port,signal=off", "-device", "virtserialport,chardev=port"],
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def __enter__(self):
        try:
            self.exchange(b"")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.qemu.kill()
        self.qemu.communicate()
        shutil.rmtree(self.folder)

    def exchange(self, request):
        watchdog = threading.Timer(PATIENCE_S, self.qemu.kill)
        watchdog.start()
        try:
            self.qemu.stdin.write(request)
            self.qemu.stdin.flush()
            head = self.qemu.stdout.readline()
            assert head, "the guest ended:\n" + (self.folder / "console").read_text()[-4000:]
            status, size = map(int, head.split())
            return status, self.qemu.stdout.read(size).decode(errors="replace")
        finally:
            watchdog.cancel()

    def run(self, script, input=b"", status=0):
        """Runs a script under `sh -e` as the guest's root, and returns all that it printed."""
        text = script.encode()
        actual, output = self.exchange(b"%d %d\n%s%s" % (len(text), len(input), text, input))
        assert status in (None, actual), f"exit {actual}\n{output}"
        return output
