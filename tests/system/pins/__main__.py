"""Makes tests/releases/VERSION anew, from the build of this tree."""

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import ibid

from . import FOLDER, capture, interface, state
from .scenes import SCENES


def pin(release):
    release.mkdir()
    ibid("keygen", release / "link.secret", check=True)
    interface.pin(release)
    state.pin(release)
    (release / "wire").mkdir()
    # A recording spends its time waiting for silence.
    with ThreadPoolExecutor(len(SCENES)) as pool:
        list(pool.map(lambda title: capture.pin(release, title, SCENES[title]), SCENES))
    capture.pin_client_hello(release)


def main():
    kept = FOLDER / ibid("--version", check=True).stdout.split()[-1]
    with tempfile.TemporaryDirectory() as scratch:
        pin(Path(scratch, "draft"))
        if kept.exists():
            shutil.rmtree(kept)
        shutil.copytree(Path(scratch, "draft"), kept)
    print(f"pinned {kept}")


main()
