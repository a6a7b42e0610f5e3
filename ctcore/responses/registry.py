"""Every response that can be reviewed. The first is the default."""

from ctcore.responses.cost import Cost
from ctcore.responses.frequency import Frequency
from ctcore.responses.response import Response
from ctcore.responses.retention import TakeUp

RESPONSES: dict[str, type[Response]] = {kind.id: kind for kind in (Frequency, Cost, TakeUp)}
