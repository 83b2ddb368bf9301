// One Chromium for all tests, with a fresh context for each.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { token } from "./servers.mjs";

const executablePath = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);
assert.ok(executablePath || process.env.CI !== "true", "chromium is not installed");

export const browser =
  executablePath &&
  (await chromium.launch({
    executablePath,
    // Chromium calls home at each start, unless no name resolves.
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  }));

export const tests = new Map();

/** Declares a test with a page. It fails on any error in the console, breach of the policy or request elsewhere. */
export function inBrowser(name, body) {
  tests.set(name, async (t) => {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
    t.after(() => context.close());
    const page = await context.newPage();
    const faults = [];
    const bases = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => {
      // Chromium logs each refusal by the API, which tests ask for. It logs breaches of the policy here too.
      const isRefusal = message.text().startsWith("Failed to load") && message.location().url.includes("/v1/");
      if (!isRefusal) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (!bases.some((base) => request.url().startsWith(`${base}/`))) faults.push(`request for ${request.url()}`);
    });
    const open = async (base, fragment = `#token=${token}`) => {
      bases.push(base);
      await page.goto(`${base}/${fragment}`);
    };
    const role = (kind, name) => page.getByRole(kind, { name, exact: true });
    try {
      await body(t, {
        page,
        open,
        role,
        go: (view) => page.getByRole("navigation").getByRole("link", { name: view }).click(),
        press: (name, within = page) => within.getByRole("button", { name, exact: true }).click(),
        see: (text, within = page) => within.getByText(text).first().waitFor(),
        row: (text) => page.getByRole("row").filter({ hasText: text }),
      });
    } finally {
      assert.deepEqual(faults, []);
    }
  });
}
