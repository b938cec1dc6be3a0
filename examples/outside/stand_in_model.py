"""A stand-in for a model, behind OpenAI's chat API. Given "refund ORDER AMOUNT", it asks for that refund twice."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def turn(messages: list[dict[str, Any]]) -> dict[str, Any]:
    outcomes = [str(message["content"]) for message in messages if message["role"] == "tool"]
    if len(outcomes) == 2:
        statuses = [re.findall(r"status\W+(\w+)", outcome)[0] for outcome in outcomes]
        return {"role": "assistant", "content": f"I asked twice, and was told: {', '.join(statuses)}."}
    _, order, amount = next(message["content"] for message in messages if message["role"] == "user").split()
    function = {"name": "submit_refund", "arguments": json.dumps({"order_id": order, "amount": float(amount)})}
    call = {"id": f"call_{len(outcomes)}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Chat(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        message = turn(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"])
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        completion = {"id": "1", "object": "chat.completion", "created": 0, "model": "stand-in", "choices": [choice]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(completion).encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Chat)
    print(f"The model is at http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
