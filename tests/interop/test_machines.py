"""The product on other kernels and another processor, each booted under QEMU with no network.

A test sets the guest up as its root, and then runs a file of machines/inside as an ordinary user.
Add `-- -s` to see what those print.
"""

import pytest

from interop.machines import product, roots
from interop.machines.guest import Guest

MACHINES = {
    "x86-debian13": roots.Machine("trixie", "amd64", "6.12", extras=("runsc",)),
    "x86-debian12": roots.Machine("bookworm", "amd64", "6.1"),
    "arm-debian12": roots.Machine("bookworm", "arm64", "6.1"),
}
AS_USER = "setpriv --reuid=tester --regid=tester --init-groups env HOME=/home/tester"

# As systemd does for `Delegate=yes`. The shell that runs this ends up in the delegated tree.
DELEGATE = """
cd /sys/fs/cgroup
echo +memory >cgroup.subtree_control
mkdir -p delegated/shell
echo +memory >delegated/cgroup.subtree_control
chown tester delegated delegated/cgroup.procs delegated/cgroup.subtree_control
echo $$ >delegated/shell/cgroup.procs
"""

# Each mount has its own cache, with the default times. Two mounts of one minor version of NFS 4
# would be one client to the server, which then recalls no delegation from one for the other.
SERVE_NFS = """
modprobe --all nfsd nfsv3 nfsv4
mkdir -p /var/lib/nfs/sm /var/lib/nfs/sm.bak /var/lib/nfs/v4recovery /run/rpcbind
touch /var/lib/nfs/etab /var/lib/nfs/rmtab
install -d -o tester /srv/runs
mount -t nfsd nfsd /proc/fs/nfsd
rpcbind
rpc.statd --no-notify
exportfs -i -o rw,fsid=0,no_subtree_check 127.0.0.1:/srv/runs
rpc.mountd
rpc.nfsd --grace-time 10 --lease-time 10
echo Y >/proc/fs/nfsd/v4_end_grace
echo Y >/proc/fs/lockd/nlm_end_grace
mkdir -p /mnt/nfs/3/here /mnt/nfs/3/there /mnt/nfs/4/here /mnt/nfs/4/there
mount -t nfs -o vers=3,nosharecache 127.0.0.1:/srv/runs /mnt/nfs/3/here
mount -t nfs -o vers=3,nosharecache 127.0.0.1:/srv/runs /mnt/nfs/3/there
mount -t nfs -o vers=4.2 127.0.0.1:/ /mnt/nfs/4/here
mount -t nfs -o vers=4.1 127.0.0.1:/ /mnt/nfs/4/there
"""

# Debian's kernel lacks Ubuntu's restriction. This stands in for it: a program may do all but make
# a user namespace, unless it has a profile of its own.
RESTRICT = """
apparmor_parser --replace --skip-cache <<END
abi <abi/4.0>,
profile restricted flags=(attach_disconnected,mediate_deleted) {
  capability, network, unix, signal, ptrace, mqueue, io_uring, mount, umount, pivot_root,
  /{,**} rwlkm,
  /** pix,
}
END
"""
RESTRICTED = "aa-exec --profile restricted --"
# As the profile's first lines say.
INSTALL_PROFILE = """
cd /usr/local/share/agent-cage/apparmor
install -m 644 agent-cage /etc/apparmor.d/agent-cage
apparmor_parser --replace /etc/apparmor.d/agent-cage
"""


@pytest.fixture(scope="module", params=MACHINES)
def machine(request):
    return MACHINES[request.param]


@pytest.fixture(scope="module")
def guest(install, machine):
    mirror = install.debian_mirror()
    if not mirror:
        pytest.skip("needs apt, with a Debian mirror")
    install.debian("qemu-system-x86", "qemu-system-arm", "mmdebstrap", "fakeroot")
    install.debian("e2fsprogs", "kmod", "cpio")
    tree = roots.unpacked(install, mirror[0], machine)
    archive = product.archive(install, machine.architecture, tree)
    with Guest(machine.architecture, tree, roots.disk(install, mirror[0], machine)) as booted:
        assert booted.run("uname -r").startswith(f"{machine.kernel}.")
        booted.run("tar -x --no-overwrite-dir -C / && chown -R tester /checkout", input=archive)
        yield booted


def check(guest, name, *options, before="", prefix=""):
    words = f"python3 -m pytest -q -s --tb=short {' '.join(options)}"
    path = f"tests/interop/machines/inside/check_{name}.py"
    script = f"{before}\ncd /checkout\n{prefix} {AS_USER} BUILD_DIR=/usr/local/bin {words} {path}"
    print(guest.run(script))


def test_every_gate_passes(guest):
    check(guest, "gates")


def test_a_run_of_each_kind_works_and_verifies(guest):
    check(guest, "runs")


def test_a_delegated_cgroup_holds_and_is_removed(guest, machine):
    once = [] if machine.kernel == "6.12" else ["-k 'not every_gate'"]
    check(guest, "cgroup", *once, before=DELEGATE)


def test_a_runs_folder_on_nfs_heeds_another_client(guest):
    check(guest, "nfs", before=SERVE_NFS)


def test_gvisor_runs(guest, machine):
    if "runsc" not in machine.extras:
        pytest.skip("Debian 12's runsc is too old")
    check(guest, "gvisor")


def test_the_apparmor_profile_gives_back_user_namespaces(guest, machine):
    if machine.suite == "bookworm":
        pytest.skip("Debian 12's AppArmor knows nothing of user namespaces")
    guest.run(RESTRICT)
    launch = f"{RESTRICTED} {AS_USER} agent-cage exec -- cat /proc/self/attr/current"
    assert "JAIL_SETUP_FAILED" in guest.run(launch, status=97)
    guest.run(INSTALL_PROFILE)
    assert guest.run(launch) == "agent-cage (unconfined)\n"
    check(guest, "gates", prefix=RESTRICTED)
