"""Events from the daemon: kernel output, streams of events, and the timings of futures."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, Literal, get_args

from . import _asyncio
from ._pending import Pending, Steps
from ._session import Session, request
from ._wire import Message

Topic = Literal["task", "progress", "fault", "status"]
MAX_UNREAD_EVENTS = 1 << 16

logger = logging.getLogger("grd")


def print_output(text: str) -> None:
    print(text, end="", file=sys.stdout, flush=True)


class Subscriptions:
    """A client has one subscription, which must cover all of its streams and timed tasks."""

    def __init__(self, session: Session, number: int, output: Callable[[str], object]) -> None:
        self.session = session
        self.number = number
        self.streams: list[Events] = []
        self._output = output
        self._timed: dict[Pending, Message] = {}
        self._timed_by_id: dict[int, Message] = {}
        self._current = self._wanted()
        session.listeners.append(self._take)

    def _wanted(self) -> str:
        topics = {topic for stream in self.streams for topic in stream._topics}
        if self._timed:
            topics.add("task")
        everyone = any(stream._everyone for stream in self.streams)
        return request("subscribe", topics=sorted(topics), all=everyone)

    def add(self, stream: "Events") -> Pending:
        with self.session.lock:
            self.streams = [*self.streams, stream]
            self._current = self._wanted()
            return self.session.ask(self._current)

    def remove(self, stream: "Events") -> None:
        with self.session.lock:
            self.streams = [other for other in self.streams if other is not stream]
            self._update()

    def _update(self) -> None:
        if (wanted := self._wanted()) != self._current:
            self.session.notify(wanted)
            self._current = wanted

    def enqueue_timed(self, text: str, pending: Pending, what: str) -> Message:
        """Queues a task, and gives a dictionary that its last event will fill."""
        event: Message = {}

        def forget() -> None:
            with self.session.lock:
                self._timed.pop(pending, None)
                self._timed_by_id.pop(pending.id or 0, None)
                self._update()

        with self.session.lock:
            try:
                self._timed[pending] = event
                pending.wakers.append(forget)
                self._update()
                self._timed_by_id[self.session.enqueue([(text, pending)], what=what)] = event
            except BaseException:
                forget()
                raise
        return event

    def _take(self, event: Message | None) -> None:
        if event and event["event"] == "output":
            try:
                self._output(event["text"])
            except Exception:
                # Whichever thread happens to be reading has nothing to do with it.
                logger.exception("could not pass on what a kernel printed")
            return
        is_own = not event or event.get("client", self.number) == self.number
        if event and is_own and "end_us" in event:
            with self.session.lock:
                self._timed_by_id.get(event["id"], {}).update(event)
        for stream in self.streams:
            if is_own or stream._everyone or (event and event["event"] == "fault"):
                stream._put(event)


class Events:
    """The events that arrive inside a `with` or `async with` block, as dictionaries."""

    def __init__(
        self, owner: object, subscriptions: Subscriptions, topics: tuple[Topic, ...], everyone: bool
    ) -> None:
        if not topics or not set(topics) <= set(get_args(Topic)):
            raise ValueError(
                f'the topics are "task", "progress", "fault" and "status"; got {topics}'
            )
        self._owner = owner  # keeps the connection open
        self._subscriptions = subscriptions
        self._session = subscriptions.session
        self._topics = topics
        self._everyone = everyone
        self._unread: deque[Message] = deque()
        self._arrival = Pending()
        self._is_open = False

    def _put(self, event: Message | None) -> None:
        if event and event["event"] not in (*self._topics, "dropped"):
            return
        with self._session.lock:
            if event and len(self._unread) < MAX_UNREAD_EVENTS:
                self._unread.append(event)
            elif event:
                if self._unread[-1]["event"] != "dropped":
                    self._unread.append({"event": "dropped", "count": 0})
                count = self._unread[-1]["count"] + event.get("count", 1)
                self._unread[-1] = {"event": "dropped", "count": count}
            self._arrival.finish()

    def _open(self) -> Steps["Events"]:
        self._is_open = True
        try:
            pending = self._subscriptions.add(self)
            yield pending
            self._session.outcome(pending)
        except BaseException:
            self._close()
            raise
        return self

    def _close(self) -> None:
        self._is_open = False
        self._subscriptions.remove(self)
        self._put(None)

    def _next(self) -> Steps[Message | None]:
        while True:
            with self._session.lock:
                if self._unread:
                    return self._unread.popleft()
                if not self._is_open:
                    return None
                self._session.check_open()
                if self._arrival.is_done:
                    self._arrival = Pending()
                arrival = self._arrival
            yield arrival

    def get(self, timeout: float | None = None) -> dict[str, Any] | None:
        """Waits for the next event. Gives None if the block has ended and none is left."""
        return self._session.run(self._next(), timeout)

    def __enter__(self) -> "Events":
        return self._session.run(self._open())

    def __exit__(self, *_: object) -> None:
        self._close()

    def __iter__(self) -> "Events":
        return self

    def __next__(self) -> dict[str, Any]:
        if event := self.get():
            return event
        raise StopIteration

    def __aenter__(self) -> Coroutine[Any, Any, "Events"]:
        return _asyncio.begin(self._session, self._open())

    async def __aexit__(self, *_: object) -> None:
        self._close()

    def __aiter__(self) -> "Events":
        return self

    async def __anext__(self) -> dict[str, Any]:
        if event := await _asyncio.begin(self._session, self._next()):
            return event
        raise StopAsyncIteration
