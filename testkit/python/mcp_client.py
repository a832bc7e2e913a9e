"""Starts the server named by the arguments, and makes through the official SDK each call read from standard input.

The SDK checks every result against the protocol and against the tool's output schema.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


def emit(message):
    print(json.dumps(message), flush=True)


async def on_progress(progress, total, message):
    emit({"method": "notifications/progress", "params": {"progress": progress, "message": message}})


async def answer(client, request):
    params = request["params"]
    try:
        if request["method"] == "tools/list":
            result = await client.list_tools()
        else:
            result = await client.call_tool(params["name"], params["arguments"], progress_callback=on_progress)
        emit({"id": request["id"], "result": result.model_dump(mode="json", by_alias=True, exclude_none=True)})
    except Exception as error:  # noqa: BLE001 - the test is told of it
        emit({"id": request["id"], "error": repr(error)})


async def main():
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    calls = {}
    async with Client(server) as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            request = json.loads(line)
            if request["method"] == "notifications/cancelled":
                calls[request["params"]["requestId"]].cancel()
            else:
                calls[request["id"]] = asyncio.create_task(answer(client, request))


asyncio.run(main())
