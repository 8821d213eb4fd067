"""Lists and calls tools with the MCP SDK. Arguments: its mode, then the server's command."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(mode, command, *args):
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        tools = await client.list_tools()
        task = await client.get_prompt("task")
        results = [
            await client.call_tool("send_email", {"to": "oncall@corp.example", "body": "Hello."}),
            await client.call_tool("exec", {"command": "pwd"}),
            await client.call_tool("send_email", {}),
        ]
        report = {
            "version": client.protocol_version,
            "tools": [tool.name for tool in tools.tools],
            "task": task.messages[0].content.text,
            "texts": [result.content[0].text for result in results],
            "failed": [result.is_error for result in results],
        }
    print(json.dumps(report))


asyncio.run(main(*sys.argv[1:]))
