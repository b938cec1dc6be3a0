"""The shop's tools as a plain MCP server: what the agents used before Rein. It pays as often as it is asked."""

import os
import sys
from typing import Any

import httpx
from mcp.server.fastmcp import FastMCP

server = FastMCP("shop", port=int(sys.argv[1]))
shop = httpx.Client(base_url=os.environ["SHOP_URL"], headers={"Authorization": f"Bearer {os.environ['SHOP_TOKEN']}"})


@server.tool()
def submit_refund(order_id: str, amount: float) -> dict[str, Any]:
    """Refund a delivered order."""
    response = shop.post("/refunds", json={"order_id": order_id, "amount": amount})
    return {"status": "ok" if response.is_success else "failed", "result": response.json()}


if __name__ == "__main__":
    server.run("streamable-http")
