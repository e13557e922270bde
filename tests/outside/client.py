"""Runs each program with its tool through the Python SDK, and prints the results."""

import asyncio
import json
import sys

from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client


async def main(url: str, key: str, programs: str) -> None:
    async with create_mcp_http_client(headers={"Authorization": f"Bearer {key}"}) as http:
        async with Client(streamable_http_client(url, http_client=http)) as client:
            for tool in (await client.list_tools()).tools:
                result = await client.call_tool(tool.name, {"code": json.loads(programs)[tool.name]})
                print(result.content[0].text)


asyncio.run(main(*sys.argv[1:]))
