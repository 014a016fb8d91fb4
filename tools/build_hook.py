"""The build hook that puts precompiled kernels into the package, so that the first run is as fast as any other."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

IN_PACKAGE = "dbscan_cli/native/precompiled"


class PrecompileHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._temporary = TemporaryDirectory()
        folder = Path(self.root, IN_PACKAGE) if version == "editable" else Path(self._temporary.name)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        # `-m` from the project's root finds the package, and leaves the installer's own PYTHONPATH in force.
        done = subprocess.run([sys.executable, "-m", "tools.precompile", folder], cwd=self.root, env=environment)
        if done.returncode:
            self.app.display_warning("The kernels could not be precompiled. They will be compiled on first use.")
        elif version != "editable":
            build_data["force_include"][str(folder)] = IN_PACKAGE

    def finalize(self, version, build_data, artifact_path):
        self._temporary.cleanup()
