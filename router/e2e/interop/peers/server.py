"""A node on the official Python SDK. Its arguments are a transport and, for HTTP, a port."""

import sys
from typing import Any, Literal

import anyio
from mcp.server.fastmcp import Context, FastMCP
from mcp.server.session import ServerSession
from mcp.types import SamplingMessage, TextContent
from pydantic import BaseModel

TRANSPORTS: dict[str, Literal["stdio", "sse", "streamable-http"]] = {
    "stdio": "stdio",
    "sse": "sse",
    "http": "streamable-http",
}

server = FastMCP("python", host="127.0.0.1", log_level="WARNING")


class Person(BaseModel):
    name: str


@server.tool()
def add(a: int, b: int) -> int:
    """Add two integers of any size."""
    return a + b


@server.tool()
async def count(steps: int, ctx: Context[ServerSession, Any]) -> str:
    """Report progress ten times a second."""
    for step in range(steps):
        await ctx.report_progress(step + 1, steps)
        await anyio.sleep(0.1)
    return "counted"


@server.tool()
async def ask(ctx: Context[ServerSession, Any]) -> str:
    """Put all three kinds of question to the client, and return its answers."""
    person = await ctx.elicit("Who?", Person)
    prompt = SamplingMessage(role="user", content=TextContent(type="text", text="Hi"))
    sampled = await ctx.session.create_message([prompt], max_tokens=1)
    roots = await ctx.session.list_roots()
    return f"{person} {sampled} {roots}"


@server.resource("note://{title}")
def note(title: str) -> str:
    """Return a note."""
    return f"A note on {title}"


@server.prompt()
def greet(who: str) -> str:
    """Return a greeting."""
    return f"Greet {who}"


if __name__ == "__main__":
    if len(sys.argv) > 2:
        server.settings.port = int(sys.argv[2])
    server.run(TRANSPORTS[sys.argv[1]])
