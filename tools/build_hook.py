"""The build hook that compiles the kernels into the package. DBSCAN_PLATFORM, such as win_amd64, cross-compiles."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PrecompileHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._temporary = TemporaryDirectory()
        # `-m` from the project's root finds the package, and leaves the installer's own PYTHONPATH in force.
        command = [sys.executable, "-m", "tools.precompile"]
        if version == "editable":
            subprocess.run(command, cwd=self.root, check=True)
            return
        folder = Path(self._temporary.name, "libraries")
        environment = os.environ | {"XDG_CACHE_HOME": self._temporary.name}  # a wheel is built from scratch
        subprocess.run([*command, folder], cwd=self.root, env=environment, check=True)
        (platform,) = folder.iterdir()
        build_data["force_include"][str(platform)] = "dbscan_cli/native/precompiled"
        build_data.update(pure_python=False, tag=f"py3-none-{platform.name}")

    def finalize(self, version, build_data, artifact_path):
        self._temporary.cleanup()
