"""Installs one conda-forge package into a folder, and prints its version."""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler


async def install(prefix: Path, spec: str) -> str:
    records = await rattler.solve(
        ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
    )
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        await rattler.install(
            records, target_prefix=prefix, cache_dir=Path(downloads), show_progress=False
        )
    return next(str(each.version) for each in records if each.name.normalized == spec.split()[0])


if __name__ == "__main__":
    print(asyncio.run(install(Path(sys.argv[1]), sys.argv[2])))
