"""Reading a reply from a response, whether that is a stream of events or one JSON document."""

from collections.abc import Mapping
from typing import Any

from funsearch.llm.faults import Fault, decode, error_fault, read_fault
from funsearch.llm.protocol import MAX_REPLY_BYTES

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_EVENT_FIELDS = (b"data:", b":", b"event:", b"id:", b"retry:", b"error:")
_FAILED = ("error", "abort", "insufficient_system_resource")


class Reader:
    """Is fed a response's bytes as they come. What they begin with tells a stream, whatever was asked for."""

    def __init__(self) -> None:
        self.finish_reason = ""
        self.usage: dict[str, Any] = {}
        self.characters = 0  # of content and reasoning
        self.is_stream: bool | None = None  # None until the first line is whole
        self.done = False  # the stream has said that it is over
        self._has_choice = False
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._unread, self._event = bytearray(), bytearray()

    @property
    def content(self) -> str:
        return "".join(self._content)

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning)

    def feed(self, chunk: bytes) -> None:
        """Raises a `Fault` as soon as a stream holds one."""
        self._unread += chunk
        if len(self._unread) + len(self._event) + self.characters > MAX_REPLY_BYTES:
            raise Fault(f"a response of more than {MAX_REPLY_BYTES >> 20} MiB")
        if self.is_stream is False or not (b"\n" in chunk or b"\r" in chunk):
            return
        lines = self._unread.removeprefix(_BYTE_ORDER_MARK).splitlines(keepends=True)
        rest = bytearray() if lines[-1].endswith(b"\n") else lines.pop()
        if self.is_stream is None and (first := next(filter(bytearray.strip, lines), None)):
            self.is_stream = first.startswith(_EVENT_FIELDS)
        if self.is_stream is not False:
            self._unread = rest
            for line in lines:
                self._read_line(bytes(line.strip()))

    def document(self, status: int, headers: Mapping[str, str]) -> Any:
        """The JSON of a response that is no stream. Raises the `Fault` that it holds instead."""
        body = bytes(self._unread)
        document = decode(body)
        if not 200 <= status < 300 or document is None or fields(document).get("error"):
            raise read_fault(status, headers, body)
        return document

    def finish(self, status: int, headers: Mapping[str, str]) -> None:
        """The response has ended. Raises a `Fault` unless it held a whole reply."""
        self.feed(b"\n")
        if not self.is_stream:
            self._add(self.document(status, headers))
        elif not (self.finish_reason or self.done):
            raise Fault("the stream ended before the reply did")
        if not self._has_choice:
            raise error_fault(200, "a response without a reply")

    def _read_line(self, line: bytes) -> None:
        name, _, value = (b"data", b"", line) if line.startswith(b"{") else line.partition(b":")
        value = value.strip()
        if name == b"error":  # llama.cpp's older form
            raise error_fault(200, decode(value) or value.decode(errors="replace"))
        if self._event and (not line or value == b"[DONE]"):  # going on would leave a gap in the reply
            raise Fault("the stream holds broken JSON")
        if name != b"data" or self.done:
            return
        if value == b"[DONE]":
            self.done = True
        elif self._event or value.startswith(b"{"):
            self._event += value  # one event may take several lines
            if value.endswith(b"}") and (event := decode(bytes(self._event))) is not None:
                self._event.clear()
                self._add(event)

    def _add(self, document: Any) -> None:
        document = fields(document)
        choices = document.get("choices")
        if document.get("error") or (not choices and isinstance(document.get("message"), str)):
            raise error_fault(200, document.get("error") or document)
        listed = map(fields, choices if isinstance(choices, list) else [])
        choice = next((each for each in listed if not each.get("index")), {})
        reason = _text(choice.get("finish_reason"))
        if choice.get("error") or reason in _FAILED:
            raise error_fault(200, choice.get("error") or "generation failed")
        self._has_choice |= not choice.keys().isdisjoint(("delta", "message", "text"))
        self.finish_reason = reason or self.finish_reason
        self.usage |= fields(document.get("usage") or choice.get("usage"))
        parts = choice.get("delta") if self.is_stream and "delta" in choice else choice.get("message")
        message = fields(parts)
        content = _text(message.get("content") or choice.get("text"))
        reasoning = _text(message.get("reasoning") or message.get("reasoning_content"))
        for text, kept in ((content, self._content), (reasoning, self._reasoning)):
            if text:
                kept.append(text)
                self.characters += len(text)


def counted_tokens(usage: Mapping[str, Any]) -> tuple[int, int, int]:
    """The tokens read, those written, and the part of these that was reasoning; 0 for any not stated."""
    read, written = number(usage.get("prompt_tokens")), number(usage.get("completion_tokens"))
    details = fields(usage.get("completion_tokens_details"))
    reasoning = number(details.get("reasoning_tokens") or usage.get("reasoning_tokens"))
    # Some providers leave reasoning out of `completion_tokens`, though they charge for it.
    left_out = number(usage.get("total_tokens")) - read - written if read else 0
    if left_out <= 0:
        left_out = reasoning if reasoning > written else 0
    return int(read), int(written + left_out), int(reasoning or (left_out if written else 0))


def stated_cost(usage: Mapping[str, Any]) -> float:
    """With the user's own provider key, OpenRouter's `cost` is only its fee on top of the provider's."""
    cost = number(usage.get("cost"))
    upstream = number(fields(usage.get("cost_details")).get("upstream_inference_cost"))
    return cost + upstream if usage.get("is_byok", upstream > cost) else cost


def fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def number(value: Any) -> float:
    """0 for anything that is not a plausible count or price."""
    return float(value) if isinstance(value, int | float) and 0 < value < 1e9 else 0.0


def _text(value: Any) -> str:
    """A string as it is, and the text parts of a list of content parts."""
    if isinstance(value, list):
        return "".join(text for part in value if isinstance(text := fields(part).get("text"), str))
    return value if isinstance(value, str) else ""
