"""What the service takes and gives, from which its OpenAPI description is made."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from rangeguard.watch.lines import MAX_NAME_CHARACTERS

Name = str | int | float
Decision = Literal["known", "unknown"]


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)


class Error(_Closed):
    error: str
    """The cause and the remedy."""


class Line(_Open):
    """One line of a stream. Any other key is echoed in its answer."""

    profile: list[JsonValue] | None = None
    """Range cells, or one list of them per channel. A cell is a number, or a pair [I, Q]."""
    i: list[JsonValue] | None = None
    q: list[JsonValue] | None = None
    track: Name | None = None
    id: Name | None = None
    time: float | str | None = None
    """A number is taken as seconds."""
    label: Name | None = None
    """The type that a transponder gives. It changes no decision."""
    end: bool = False
    """Ends the track."""
    aspect_deg: float | None = None
    elevation_deg: float | None = None


class Event(_Open):
    type: str
    message: str


class Answer(_Open):
    """The answer to one line. It has a `decision`, an `error` or a `pulse`, if it had samples."""

    row: int
    time: JsonValue
    model: str
    error: str | None = None
    pulse: int | None = None
    decision: Decision | None = None
    reason: str | None = None
    novelty: float | None = None
    p_value: float | None = None
    label: str | None = None
    confidence: float | None = None
    candidates: list[str] | None = None
    category: str | None = None
    probabilities: dict[str, float] | None = None
    track: Name | None = None
    track_id: int | None = None
    """Tells the lives of a reused name apart."""
    track_decision: Decision | None = None
    track_reason: str | None = None
    track_novelty: float | None = None
    track_p_value: float | None = None
    track_label: str | None = None
    track_confidence: float | None = None
    track_candidates: list[str] | None = None
    track_category: str | None = None
    track_probabilities: dict[str, float] | None = None
    track_length: int | None = None
    track_error: str | None = None
    given_label: Name | None = None
    end: bool | None = None
    events: list[Event] | None = None
    alert: str | None = None
    logged: Literal[False] | None = None
    """Only while the log cannot be written."""


class LoggedEvent(Event):
    time: float
    """Unix time, as is every time that the service gives."""


class NumberedEvent(LoggedEvent):
    number: int


class Health(_Closed):
    status: Literal["ok", "not-logging"]


class StreamStatus(_Closed):
    cells: int
    cell_m: float | None
    last_line: float | None
    lines_per_second: float
    errors_per_second: float


class LogStatus(_Closed):
    bytes: int
    cap: int
    error: str | None


class ModelStatus(_Closed):
    id: str
    method: str
    false_alarm: float
    types: list[str]
    """The labels of known targets."""
    stranger: str
    """A label that is none of them."""
    adapted_from: str | None
    previous: str | None
    """What a rollback would bring back."""


class Status(_Closed):
    title: str
    time: float
    stream: StreamStatus
    log: LogStatus
    model: ModelStatus
    alerts: list[LoggedEvent]
    """The latest of each kind since the model took over."""


class Track(_Closed):
    id: int
    track: str
    reason: str
    """Empty for a known track."""
    label: str
    confidence: float | None
    category: str
    length: int
    error: str
    started: float
    seen: float
    ended: Literal["message", "timeout", "capacity"] | None
    given_label: str
    operator_label: str
    extra: dict[str, JsonValue]


class Table(_Closed):
    counts: dict[Literal["novel", "undecided", "known"], int]
    tracks: list[Track]
    """Strangers, the undecided and the known, each with the latest to become so first."""


class Step(_Closed):
    model: str
    p_value: float
    track_p_value: float | None
    track_reason: str


class TrackDetail(Track):
    picture: list[list[int]]
    """Its latest profiles, oldest first: 255 at each one's peak, and 0 at 30 dB below."""
    evidence: list[Step]
    profile: list[float]
    """The latest, as the method sees its first channel."""
    template: list[float]
    """Its closest library match, if the method has one."""


class Label(_Closed):
    label: str = Field(pattern=r"\S", max_length=MAX_NAME_CHARACTERS)
    """One outside the library marks a stranger."""


class Questions(_Closed):
    questions: list[Track]
    """Best first."""
    answered: list[Track]
    """Latest first."""
    note: str
    """Why there may be no question."""


class Group(_Closed):
    name: str
    tracks: int
    accepted_before: int
    accepted_after: int


class Proposal(_Closed):
    model: str
    replaces: str
    groups: list[Group]
    notes: list[str]


class Adaptation(_Closed):
    state: Literal["idle", "running", "ready", "failed"]
    note: str
    proposal: Proposal | None


class ModelChoice(_Closed):
    model: str
    """The id of the model that is to take over, so that a repeated or late request does no harm."""
