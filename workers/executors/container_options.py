"""The words of `docker run`, read well enough to know what each asks for."""

from dataclasses import dataclass

from workers.errors import Refused

SHORT_NAMES = {
    "-c": "--cpu-shares",
    "-d": "--detach",
    "-e": "--env",
    "-h": "--hostname",
    "-i": "--interactive",
    "-l": "--label",
    "-m": "--memory",
    "-p": "--publish",
    "-P": "--publish-all",
    "-q": "--quiet",
    "-t": "--tty",
    "-u": "--user",
    "-v": "--volume",
    "-w": "--workdir",
}
ALIASES = {"--net": "--network"}
SWITCHES = {
    *("--detach", "--interactive", "--tty", "--rm", "--init", "--quiet", "--privileged"),
    *("--read-only", "--read-only-tmpfs", "--publish-all", "--no-healthcheck", "--sig-proxy"),
    *("--oom-kill-disable", "--disable-content-trust", "--use-api-socket", "--env-host"),
    *("--http-proxy", "--no-hosts", "--passwd", "--replace", "--rmi", "--rootfs", "--help"),
    *("--tls-verify", "--unsetenv-all", "--no-hostname"),
}


@dataclass(frozen=True)
class Option:
    name: str
    """The long form."""
    value: str | None = None

    def __str__(self) -> str:
        # Always one word, so that the engine cannot split options in another way than we did.
        return self.name if self.value is None else f"{self.name}={self.value}"

    @property
    def is_on(self) -> bool:
        return (self.value or "true").lower() not in {"false", "f", "0"}


def parse_options(words: list[str]) -> list[Option]:
    options = []
    remaining = list(words)
    while remaining:
        word = remaining.pop(0)
        value: str | None
        if word.startswith("--") and word != "--":
            name, equals, value = word.partition("=")
            name, value = ALIASES.get(name, name), value if equals else None
        elif word[:2] in SHORT_NAMES:
            name, rest = SHORT_NAMES[word[:2]], word[2:]
            value = rest.removeprefix("=") if rest else None
            if name in SWITCHES and rest and not rest.startswith("="):
                remaining.insert(0, f"-{rest}")
                value = None
        else:
            raise Refused(f"The container's options hold {word!r}, which is not a known option.")
        if value is None and name not in SWITCHES:
            if not remaining:
                raise Refused(f"The container option {name} has no value.")
            value = remaining.pop(0)
        options.append(Option(name, value))
    return options


def variables_in(options: list[Option]) -> dict[str, str]:
    """What `--env NAME=value` sets. A bare `--env NAME` is left to the node's `pass_env`."""
    settings = [(option.value or "").partition("=") for option in options if option.name == "--env"]
    return {name: value for name, equals, value in settings if equals}
