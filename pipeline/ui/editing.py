"""Editing Gradio's index.html as it is sent, for what must happen before Gradio's own scripts run."""

from collections.abc import Callable
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


@dataclass
class EditPage:
    app: ASGIApp
    edits: list[Callable[[bytes], bytes]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_page = False

        async def send_edited(message: Message) -> None:
            nonlocal is_page
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if is_page := headers.get("content-type", "").startswith("text/html"):
                    del headers["content-length"]
            elif is_page and "body" in message:
                for edit in self.edits:
                    message["body"] = edit(message["body"])
            await send(message)

        await self.app(scope, receive, send_edited)
