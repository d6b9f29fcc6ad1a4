"""A job's container once the node's overrides are applied."""

from dataclasses import dataclass
from pathlib import Path

from workers.errors import Refused
from workers.executors.container_options import Option, parse_options
from workers.protocol.job import Container
from workers.settings import NodeSettings


@dataclass(frozen=True)
class ImageChoice:
    image: str
    pull_policy: str
    interpreter: Path | None
    on_host: bool | None
    job_options: list[Option]
    """With the volumes. They come from a repository, so the node's policy must allow them."""
    node_options: list[Option]

    @property
    def options(self) -> list[Option]:
        return self.job_options + self.node_options


def choose_image(container: Container, settings: NodeSettings) -> ImageChoice:
    override = settings.override_for(container.image)
    image = override.image or container.image
    if not image or image.startswith("-"):
        raise Refused(f"{image!r} is not the name of an image.")
    job_volumes = container.volumes if override.volumes is None else []
    job_words = container.options if override.options is None else []
    node_words = [*(override.options or []), *override.extra_options]
    return ImageChoice(
        image=image,
        pull_policy=override.pull_policy or container.pull_policy,
        interpreter=override.interpreter or settings.interpreter,
        on_host=override.on_host,
        job_options=_mounts(job_volumes) + parse_options(job_words),
        node_options=_mounts(override.volumes or []) + parse_options(node_words),
    )


def _mounts(volumes: list[str]) -> list[Option]:
    return [Option("--volume", volume) for volume in volumes]
