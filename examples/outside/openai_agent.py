"""An OpenAI Agents SDK agent that takes its tools from the MCP server at MCP_URL. It knows nothing of Rein."""

import asyncio
import os
import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from openai import AsyncOpenAI


async def main(request: str) -> None:
    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel(os.environ["MODEL"], AsyncOpenAI())
    async with MCPServerStreamableHttp({"url": os.environ["MCP_URL"]}, client_session_timeout_seconds=60) as shop:
        result = await Runner.run(Agent(name="support", model=model, mcp_servers=[shop]), request)
    print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
