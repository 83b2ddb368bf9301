// @ts-check
// Starts and stops the suite's server and a weir in front of it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const START_TIMEOUT_MS = 30_000;
const STOP_TIMEOUT_MS = 10_000;

export class Servers {
  /** @type {(() => Promise<void>)[]} */
  #cleanups = [];

  /**
   * @param {string} weir The binary's absolute path.
   * @returns {Promise<string>} The URL on which weir fronts the suite's server.
   */
  async start(weir) {
    const dir = await mkdtemp(join(tmpdir(), "weir-conformance-"));
    this.#cleanups.push(() => rm(dir, { recursive: true, force: true }));

    const originPort = await freePort();
    const origin = `http://127.0.0.1:${originPort}`;
    const script = fileURLToPath(import.meta.resolve("http-cache-tests/server/server.mjs"));
    // The server has no health check, but it serves its own pid file.
    await this.#launch(process.execPath, ["--import", import.meta.resolve("./loopback.mjs"), script], `${origin}/pid`, {
      cwd: dir,
      env: { npm_config_protocol: "http", npm_config_port: String(originPort), npm_config_pidfile: "pid" },
    });

    const [listen, api] = await Promise.all([freeAddress(), freeAddress()]);
    const args = ["run", "--upstream", origin, "--listen", listen, "--api", api, "--data", join(dir, "data")];
    await this.#launch(weir, args, `http://${api}/readyz`, { cwd: dir });
    return `http://${listen}`;
  }

  /** Undoes as much of start as has happened, last step first. */
  async stop() {
    for (const cleanup of this.#cleanups.splice(0).reverse()) await cleanup();
  }

  /**
   * @param {string} command
   * @param {string[]} args
   * @param {string} readyUrl
   * @param {import("node:child_process").SpawnOptionsWithoutStdio} options
   */
  async #launch(command, args, readyUrl, options) {
    const child = spawn(command, args, options);
    await once(child, "spawn");
    const closed = once(child, "close");
    this.#cleanups.push(async () => {
      child.kill("SIGTERM");
      const timer = setTimeout(() => child.kill("SIGKILL"), STOP_TIMEOUT_MS);
      await closed;
      clearTimeout(timer);
    });

    // The tests provoke errors on purpose, so output matters only when the start fails.
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        output += chunk;
      });
    }

    const deadline = AbortSignal.timeout(START_TIMEOUT_MS);
    while (!(await answers(readyUrl, deadline))) {
      const exited = await Promise.race([closed, sleep(50)]);
      if (exited || deadline.aborted) throw new Error(`${command} did not start\n${output}`);
    }
  }
}

/**
 * @param {string} url
 * @param {AbortSignal} signal
 */
function answers(url, signal) {
  return fetch(url, { signal }).then(
    (response) => response.ok,
    () => false,
  );
}

async function freeAddress() {
  return `127.0.0.1:${await freePort()}`;
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}
