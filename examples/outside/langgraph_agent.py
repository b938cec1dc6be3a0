"""A LangGraph agent that takes its tools from the MCP server at MCP_URL. It knows nothing of Rein."""

import asyncio
import os
import sys

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI


async def main(request: str) -> None:
    servers = MultiServerMCPClient({"shop": {"transport": "streamable_http", "url": os.environ["MCP_URL"]}})
    agent = create_agent(ChatOpenAI(model=os.environ["MODEL"]), await servers.get_tools())
    state = await agent.ainvoke({"messages": [{"role": "user", "content": request}]})
    print(state["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
