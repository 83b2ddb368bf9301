// Real weirs and their backends, on loopback. Each is stopped when its test ends.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const binary = fileURLToPath(new URL("../../../../bin/weir", import.meta.url));

export const token = "s3cret+/=token";

/** Waits until something holds that gives no signal. */
async function until(holds) {
  for (const deadline = Date.now() + 30_000; !(await holds()); await pause(50)) {
    assert.ok(Date.now() < deadline, `never true: ${holds}`);
  }
}

async function listen(handler, port = 0) {
  const server = createServer(handler).listen(port, "127.0.0.1");
  await once(server, "listening");
  return { server, address: `127.0.0.1:${server.address().port}` };
}

// These are below the ports that the system hands out, so nothing takes one before weir does.
let nextPort = 21_000 + (process.pid % 10) * 100;

export async function freeAddress() {
  try {
    const { server, address } = await listen(undefined, nextPort++);
    await once(server.close(), "close");
    return address;
  } catch (error) {
    if (error.code !== "EADDRINUSE") throw error;
    return freeAddress();
  }
}

export async function serve(t, handler) {
  const { server, address } = await listen(handler);
  t.after(() => server.close().closeAllConnections());
  return `http://${address}`;
}

/** A backend that numbers its answers. Its status and delay can be changed. */
export async function backend(t) {
  const state = { status: 200, delay: 0, requests: 0 };
  state.url = await serve(t, async (_, response) => {
    const n = ++state.requests;
    await pause(state.delay, null, { ref: false });
    response.writeHead(state.status, { "Content-Type": "application/json" }).end(JSON.stringify({ n }));
  });
  return state;
}

export async function weir(t, config) {
  const folder = mkdtempSync(join(tmpdir(), "weir-dashboard-"));
  const [gateway, api] = [await freeAddress(), await freeAddress()];
  const file = { listen: gateway, ...config, api: { listen: api, token, ...config.api } };
  writeFileSync(join(folder, "weir.yaml"), JSON.stringify(file));
  const traffic = new AbortController();
  let child;
  let exited;
  const node = {
    url: `http://${api}`,
    get: async (path, options) => {
      const response = await fetch(`http://${gateway}${path}`, options);
      return { status: response.status, body: await response.json() };
    },
    /** Asks for paths, again and again until the test ends. */
    async load(paths, every = 40) {
      for (let i = 0; !traffic.signal.aborted; await pause(every), i++) {
        for (const path of paths(i)) node.get(path).catch(() => {});
      }
    },
    /** Calls the API, with an object or with JSON as it is written. */
    async call(method, path, body) {
      const response = await fetch(`${node.url}/v1/${path}`, {
        method,
        headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
        body: typeof body === "string" ? body : JSON.stringify(body),
      });
      const text = await response.text();
      assert.ok(response.ok, text);
      return JSON.parse(text);
    },
    async start() {
      let log = "";
      child = spawn(binary, ["run"], { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
      child.stderr.on("data", (text) => {
        log += text;
      });
      exited = once(child, "close");
      await until(async () => {
        assert.equal(child.exitCode, null, log);
        return (await fetch(`${node.url}/readyz`).catch(() => ({}))).ok;
      });
    },
    async kill() {
      child.kill("SIGKILL");
      await exited;
    },
  };
  t.after(async () => {
    traffic.abort();
    await node.kill();
    rmSync(folder, { recursive: true });
  });
  await node.start();
  return node;
}
