"""A server on the official SDK, with an async tool that uses a C extension and HTTP."""

import os

import adder  # type: ignore[import-not-found]
import httpx
from mcp.server.fastmcp import FastMCP

server = FastMCP("python")


@server.tool()
async def greet() -> str:
    """Greets with what the mock says, and a sum from C."""
    async with httpx.AsyncClient() as client:
        response = await client.get(os.environ["MOCK_URL"])
    return f"{response.text} {adder.add(40, 2)}"


server.run()
