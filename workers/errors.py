"""What ends an agent or an attempt early. Each message is one sentence for people."""

from workers.protocol.messages import Ending


class AgentError(Exception):
    """The agent cannot start or go on."""


class AttemptEnded(Exception):
    def __init__(self, ending: Ending, detail: str) -> None:
        super().__init__(detail)
        self.ending = ending
        self.detail = detail


class NodeFault(AttemptEnded):
    def __init__(self, detail: str) -> None:
        super().__init__(Ending.NODE_FAULT, detail)


class Refused(AttemptEnded):
    def __init__(self, detail: str) -> None:
        super().__init__(Ending.REFUSED, detail)
