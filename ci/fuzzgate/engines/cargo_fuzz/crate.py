"""Checks and builds one target of a fuzz crate, with the toolchain that the crate asks for."""

import json
import os
import re
import shlex
import shutil
from functools import cached_property
from pathlib import Path

from fuzzgate.engines.cargo_fuzz import CargoFuzzTarget
from fuzzgate.engines.cargo_fuzz.lockfile import provide_lockfile
from fuzzgate.engines.cargo_fuzz.manifest import MANIFEST, Bin, bins_of
from fuzzgate.engines.cargo_fuzz.rustflags import configured_rustflags
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process

# Frame pointers give allocations their stacks. The rest keeps two calls from becoming one.
RUSTFLAGS = (
    "-Cforce-frame-pointers=yes"
    " -Cllvm-args=-enable-tail-merge=false -Cllvm-args=-simplifycfg-sink-common=false"
)
NEED_BUILT_STD = ("memory", "thread")
"""These sanitizers must see all code, so the standard library is compiled too."""


class Crate:
    def __init__(self, builder: Builder, target: CargoFuzzTarget) -> None:
        self.builder = builder
        self.target = target
        self.folder = builder.path(target.fuzz_dir)
        # Never the user's: cargo goes by file times, and could take today's build for the base's.
        self._target_dir = builder.work / "target"
        provide_lockfile(builder, self.folder)
        self.bin = self._find_bin(target.bin or builder.leg.target_name)

    def _find_bin(self, name: str) -> Bin:
        manifest = self.builder.file(f"{self.target.fuzz_dir}/{MANIFEST}", "fuzz_dir")
        bins = bins_of(manifest.read_text(encoding="utf-8-sig", errors="replace"))
        if found := next((entry for entry in bins if entry.name == name), None):
            return found
        if not bins:
            self._run(["cargo", "fuzz", "list", "--fuzz-dir", self.folder], "cargo fuzz list")
        raise ToolError(
            f"{self.builder.checkout.relative(manifest)} has no [[bin]] named {name}; it has "
            f"{', '.join(entry.name for entry in bins) or 'none'}. Add it, or correct `bin`."
        )

    @cached_property
    def compiler(self) -> str:
        return self._rustc_says("-vV", r"^(rustc \S+)")

    @cached_property
    def sanitizer(self) -> str:
        """The one that it gets. Only the default gives way to a toolchain that lacks it."""
        wanted = self.builder.leg.sanitizer
        libraries = Path(self._rustc_says("--print=target-libdir", r"^(/.*)"))
        if wanted == "none" or any(libraries.glob(f"librustc*_rt.{wanted[0]}san.a")):
            return wanted
        if self.target.sanitizers:
            raise ToolError(
                f"{self.compiler} comes without the {wanted} sanitizer. "
                "Install a toolchain with rustup, or correct the `sanitizers` key."
            )
        return "none"

    @cached_property
    def rustflags(self) -> str:
        """The project's own."""
        return configured_rustflags(self.builder, self.folder, self._host)

    def check(self) -> None:
        self._cargo_fuzz("check")

    def build(self) -> Path:
        """The target's program in `$OUT`, unless the `build` script has put it there."""
        program = self.builder.out / self.bin.name

        def make() -> None:
            if program.exists():
                return
            if self.builder.checkout.base_of:
                self.builder.workspace.once((self._target_dir, "base"), self._prepare_base)
            self._cargo_fuzz("build")
            shutil.copy(self._target_dir / self._host / "release" / self.bin.name, program)

        self.builder.workspace.once(program, make)
        return program

    def sources(self) -> list[Path]:
        """From the dep-info that cargo writes beside the program that it has built."""
        # What runs at build time lies apart from what is built for the target.
        tools = self._target_dir / "release"
        for info in (*tools.glob("build/*/*.d"), *tools.glob("deps/*.d")):
            if not all(map(_is_published, _dependencies(info)[:1])):
                raise ToolError("a build script or a macro of the repository may read any file")
        return _dependencies(self._target_dir / self._host / "release" / f"{self.bin.name}.d")

    def _cargo_fuzz(self, verb: str) -> None:
        features = ",".join([*self.target.features, *self.bin.required_features])
        options = [
            f"--sanitizer={self.sanitizer}",
            *([f"--features={features}"] if features else []),
        ]
        if self.sanitizer in NEED_BUILT_STD:
            self._require_rust_src()
            options.append("--build-std")
        argv = ["cargo", "fuzz", verb, f"--fuzz-dir={self.folder}", *self._places, *options]
        # A project's `-Dwarnings` was not written for `--cfg fuzzing`.
        flags = f"RUSTFLAGS={RUSTFLAGS} {self.rustflags} --cap-lints=warn"
        # The encoded flags are among the project's by now, and would outrank cargo-fuzz's.
        with_flags = ["env", "-u", "CARGO_ENCODED_RUSTFLAGS", flags]
        self._run([*with_flags, *argv, self.bin.name], f"cargo fuzz {verb}")

    def _require_rust_src(self) -> None:
        sysroot = Path(self._rustc_says("--print=sysroot", r"^(/.*)"))
        if not (sysroot / "lib/rustlib/src/rust/library").is_dir():
            raise ToolError(
                f"the {self.sanitizer} sanitizer needs the source of Rust's standard library, "
                f"which {self.compiler} lacks. Run `rustup component add rust-src` in "
                f"{self.target.fuzz_dir}."
            )

    def _prepare_base(self) -> None:
        """Refuse today's code, and start from today's build of the published dependencies."""
        checkout = self.builder.checkout
        assert checkout.base_of
        local = self._local_packages()
        checkout.require_base_code(local.values())
        if self._target_dir.exists():
            return  # A bisection has built another commit here, and cargo knows what differs.
        today = checkout.base_of.state / self._target_dir.relative_to(checkout.state)
        packages = [f"--package={package}" for package in local]
        try:
            shutil.copytree(today, self._target_dir, symlinks=True)
            self._run(["cargo", "clean", "--release", *self._places, *packages], "cargo clean")
        except (OSError, ToolError):
            shutil.rmtree(self._target_dir, ignore_errors=True)

    def _local_packages(self) -> dict[str, str]:
        """The id and the manifest of each package that comes from a path."""
        listing = self.builder.work / "metadata.json"
        options = f"--format-version=1 --all-features --filter-platform={self._host}"
        script = f"cargo metadata {options} > {shlex.quote(str(listing))}"
        self._run([*process.shell(script)], "cargo metadata")
        packages = json.loads(listing.read_bytes())["packages"]
        return {each["id"]: each["manifest_path"] for each in packages if not each["source"]}

    @property
    def _places(self) -> list[str]:
        return [f"--target={self._host}", f"--target-dir={self._target_dir}"]

    @cached_property
    def _host(self) -> str:
        return self._rustc_says("-vV", r"^host: (\S+)")

    def _rustc_says(self, option: str, answer: str) -> str:
        log = self._run([self.builder.environment().get("RUSTC", "rustc"), option], "rustc")
        if found := re.search(answer, log, re.MULTILINE):
            return found[1]
        raise ToolError(f"`rustc {option}` gave no answer. Try `fuzzgate doctor`.", log)

    def _run(self, argv: list[str | Path], what: str) -> str:
        env = {"CARGO_BUILD_BUILD_DIR": str(self._target_dir)}
        # rustup and cargo look for rust-toolchain.toml and .cargo/ from here upwards.
        return self.builder.step(argv, what, cwd=self.folder, env=env)


def _dependencies(dep_info: Path) -> list[Path]:
    rule = os.fsdecode(dep_info.read_bytes()).partition("\n")[0].partition(": ")[2]
    return [Path(word.replace("\\ ", " ")) for word in re.findall(r"(?:\\ |\S)+", rule)]


def _is_published(source: Path) -> bool:
    return bool(re.search(r"/(?:registry/src|git/checkouts|rustlib/src)/", str(source)))
