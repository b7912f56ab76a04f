"""A stdio MCP server with the faults of real ones. It is written by hand, since the SDK would mend some of them.

Its argument is a JSON file, read at each start, with any of `tools`, `pages`, `cursor`, `results` and `prints`.
`faults` gives, for each of its starts in turn and then for all later ones, what it does wrong.
"""

import json
import os
import sys
import time
from pathlib import Path

path = Path(sys.argv[1]).with_suffix(".json")
plan = json.loads(path.read_text())
with path.with_suffix(".pids").open("a") as pids:
    pids.write(f"{os.getpid()}\n")
faults = plan.get("faults", [None])
starts = len(path.with_suffix(".pids").read_text().split())
fault = faults[min(starts, len(faults)) - 1]


def page(cursor):
    number = int(cursor or 0)
    pages = plan.get("pages", [plan.get("tools", ["count"])])
    names = [f"tool{number}"] if plan.get("cursor") == "new tools" else pages[min(number, len(pages) - 1)]
    result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]}
    if plan.get("cursor") == "stuck":
        result["nextCursor"] = "1"
    elif plan.get("cursor") or number + 1 < len(pages):
        result["nextCursor"] = str(number + 1)
    return result


def call(name):
    if fault == "exit in call" or name == "crash":
        sys.exit(1)
    if fault == "hang":
        time.sleep(600)
    return plan.get("results", {}).get(name, {"content": [{"type": "text", "text": f"called {name}"}]})


if fault == "exit at start":
    sys.exit(1)
if fault == "hang at start":
    time.sleep(600)
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    if plan.get("prints"):
        print("debug: got a request", flush=True)
    method, given = request["method"], request.get("params", {})
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "faulty", "version": "1"}}
        reply = {"result": about | {"protocolVersion": "2025-06-18"}}
    elif method == "tools/list":
        reply = {"result": page(given.get("cursor"))}
    elif method == "tools/call":
        reply = {"result": call(given["name"])}
    else:
        reply = {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
    if fault == "exit after call" and method == "tools/call":
        break
