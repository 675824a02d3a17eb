"""Makes what a virtual machine boots, in build/vm: one of Debian's kernels, and an initramfs with perch in it."""
import functools
import lzma
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support import BUILD, PERCH, PROGRAMS, ROOT

FOLDER = BUILD / "vm"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
WORKLOADS = ("shapes", "hop", "late_threads", "unaware")
LOADED_LATER = ("libpfm.so.4", "libgcc_s.so.1")


@dataclass(frozen=True)
class Machine:
    architecture: str  # Debian's name for it
    suite: str
    kernel: str  # the package that depends on its newest build
    modules: tuple = ()

    @property
    def triplet(self):
        return {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}[self.architecture]


def call(*argv, **options):
    result = subprocess.run([str(word) for word in argv], capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{argv}: {result.stdout[-3000:]}{result.stderr[-3000:]}"
    return result.stdout


def archives(suite):
    """This machine's own mirrors of Debian. The main one has the older releases too."""
    listed = set(call("apt-get", "indextargets", "--format", "$(REPO_URI) $(CODENAME)", "Origin: Debian").splitlines())
    main = next(line.split()[0] for line in sorted(listed) if "-" not in line.split()[1])
    return {f"{main} {suite}"} | {line for line in listed if line.endswith(f" {suite}-security")}


@functools.cache
def apt_options(architecture, suite):
    """For an apt that has its own lists, and believes that nothing is installed."""
    state = FOLDER / f"apt-{suite}-{architecture}"
    for folder in ("lists/partial", "cache/archives/partial"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    (state / "sources.list").write_text("".join(f"deb [signed-by={KEYRING}] {line} main\n" for line in archives(suite)))
    settings = {"APT::Architecture": architecture, "APT::Architectures": architecture, "APT::Sandbox::User": "root",
                "Dir::State::lists": state / "lists", "Dir::State::status": state / "status",
                "Dir::Cache": state / "cache", "Dir::Etc::sourcelist": state / "sources.list",
                "Dir::Etc::sourceparts": os.devnull, "Debug::NoLocking": "true"}
    options = [f"-o{name}={value}" for name, value in settings.items()]
    call("apt-get", *options, "update")
    return options


def unpack(packages, architecture, suite, root):
    """Unpack packages without installing them. Links are made to stay inside the folder."""
    downloads = root.with_suffix(".debs")
    shutil.rmtree(downloads, ignore_errors=True)
    downloads.mkdir(parents=True)
    call("apt-get", *apt_options(architecture, suite), "download", *packages, cwd=downloads)
    for package in downloads.iterdir():
        call("dpkg-deb", "--extract", package, root)
    shutil.rmtree(downloads)
    for link in [path for path in root.rglob("*") if path.is_symlink() and path.readlink().is_absolute()]:
        target = os.path.relpath(f"{root}{link.readlink()}", link.parent)
        link.unlink()
        link.symlink_to(target)


def sysroot(architecture):
    """BusyBox, and the libraries that perch is built with."""
    root = FOLDER / f"root-{architecture}"
    wanted = ["busybox-static", *re.findall(r"(?m)^\S+-dev\b", (ROOT / "packages" / "build.txt").read_text())]
    stamp = root / "packages"
    if not stamp.exists() or stamp.read_text().split() != wanted:
        plan = call("apt-get", *apt_options(architecture, "bookworm"), "--simulate", "--no-install-recommends",
                    "install", *wanted)
        shutil.rmtree(root, ignore_errors=True)
        unpack(re.findall(r"(?m)^Inst (\S+)", plan), architecture, "bookworm", root)
        stamp.write_text(" ".join(wanted))
    return root


def kernel(machine):
    """The folder with the kernel and its modules."""
    root = FOLDER / f"{machine.kernel}-{machine.suite}"
    if not list(root.glob("boot/vmlinuz-*")):
        depends = call("apt-cache", *apt_options(machine.architecture, machine.suite), "depends", machine.kernel)
        unpack(re.findall(r"Depends: (linux-image-\d\S+)", depends), machine.architecture, machine.suite, root)
    return root


def compiler(machine):
    return [f"{machine.triplet}-gcc", f"--sysroot={sysroot(machine.architecture)}"]


def program(machine):
    if machine.triplet.startswith(os.uname().machine):
        return Path(PERCH)
    root, build = sysroot(machine.architecture), FOLDER / f"perch-{machine.architecture}"
    processor, libraries = machine.triplet.split("-")[0], root / "usr" / "lib" / machine.triplet
    if not (build / "build.ninja").exists():
        (FOLDER / "cross.ini").write_text(f"""\
[binaries]
c = {compiler(machine)}
ar = '{machine.triplet}-ar'
strip = '{machine.triplet}-strip'
pkgconfig = 'pkg-config'
[properties]
sys_root = '{root}'
pkg_config_libdir = ['{libraries}/pkgconfig', '{root}/usr/share/pkgconfig']
[built-in options]
c_link_args = ['-Wl,-rpath-link={libraries}:{root}/lib/{machine.triplet}']
[host_machine]
system = 'linux'
cpu_family = '{processor}'
cpu = '{processor}'
endian = 'little'
""")
        call("meson", "setup", "--cross-file", FOLDER / "cross.ini", "-Dwerror=true", "-Ddebug=false", build, ROOT)
    call("ninja", "-C", build, "perch")
    return build / "perch"


def add_libraries(names, machine, tree):
    """Copy these libraries, and those that they need."""
    root = sysroot(machine.architecture)
    for name in names:
        copy = tree / "lib" / name
        if not copy.exists():
            shutil.copy(next(root.glob(f"*/{machine.triplet}/{name}"), root / "usr/lib" / machine.triplet / name), copy)
            add_libraries(needed(copy), machine, tree)


def needed(binary):
    return re.findall(r"Shared library: \[(.*)\]", call("readelf", "--dynamic", binary, env={"LC_ALL": "C"}))


def initramfs(machine, name, programs=()):
    """`programs` are further C files, which are built into /bin."""
    tree = FOLDER / name
    shutil.rmtree(tree, ignore_errors=True)
    for folder in ("bin", "lib", "proc", "sys", "dev", "tmp", "modules"):
        (tree / folder).mkdir(parents=True)
    (tree / "lib64").symlink_to("lib")
    shutil.copy(Path(__file__).with_name("init.sh"), tree / "init")
    shutil.copy(sysroot(machine.architecture) / "bin" / "busybox", tree / "bin")
    call(f"{machine.triplet}-strip", "--strip-debug", "-o", tree / "bin" / "perch", program(machine))
    for source in (*(PROGRAMS / f"{workload}.c" for workload in WORKLOADS), *map(Path, programs)):
        call(*compiler(machine), "-O2", "-g", "-pthread", "-fomit-frame-pointer", source,
             "-o", tree / "bin" / source.stem)
    add_libraries([*needed(tree / "bin" / "perch"), *LOADED_LATER], machine, tree)
    for module in machine.modules:
        found, = kernel(machine).rglob(f"{module}.ko.xz")
        (tree / "modules" / f"{module}.ko").write_bytes(lzma.decompress(found.read_bytes()))
    call("sh", "-c", f"find . | cpio --quiet --create --format=newc --owner=0:0 >../{name}.cpio", cwd=tree)
    return FOLDER / f"{name}.cpio"
