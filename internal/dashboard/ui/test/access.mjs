import assert from "node:assert/strict";
import { request } from "node:http";
import { inBrowser } from "./browser.mjs";
import { backend, serve, token, weir } from "./servers.mjs";

async function site(t, more) {
  const app = await backend(t);
  return weir(t, {
    upstreams: { app: { servers: [app.url] } },
    routes: { site: { match: "/", upstream: "app" } },
    ...more,
  });
}

inBrowser("only the operators' token signs in, until signing out", async (t, { page, open, press, see, role }) => {
  const node = await site(t, { api: { tokens: { shop: { token: "a-narrow-token-for-the-shop", publish: ["a"] } } } });
  await open(node.url, "");
  await see("weir-data/token");
  for (const [given, answer] of [
    ["wröng 令牌", "does not know this token"],
    ["a-narrow-token-for-the-shop", "This is a narrow token"],
    [` ${token} `, "Nothing needs attention"],
  ]) {
    await page.getByLabel("API token").fill(given);
    await press("Sign in");
    await see(answer);
  }
  await page.reload();
  await role("heading", "Overview").waitFor();
  await press("Sign out");
  await page.getByLabel("API token").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length + document.cookie.length), 0);
});

inBrowser("a link signs in behind a path prefix, and leaves no token", async (t, { page, open, see, press, go }) => {
  const node = await site(t);
  const proxy = await serve(t, (incoming, response) => {
    const { method, headers, url } = incoming;
    const forwarded = request(node.url + url.replace("/ops/weir", ""), { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(forwarded.on("error", () => response.destroy()));
  });
  await open(`${proxy}/ops/weir`, `#token=${encodeURIComponent(token)}`);
  await see("Nothing needs attention");
  assert.deepEqual(await page.evaluate(() => navigation.entries().map(({ url }) => url)), [`${proxy}/ops/weir/`]);

  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await press("Use light theme");
  await page.reload();
  await see("Use dark theme");
  assert.equal(await background(), light);

  await page.setViewportSize({ width: 360, height: 700 });
  for (const view of ["Upstreams", "Overview"]) {
    await go(view);
    await see(view === "Overview" ? "This node" : "Resize pool");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  }
});

inBrowser("a route is switched by keyboard alone, through refreshes", async (t, { page, open, see, role }) => {
  const node = await site(t);
  const { keyboard } = page;
  const hasFocus = (target) => target.evaluate((element) => element === document.activeElement);
  const tabTo = async (target, key = "Tab") => {
    for (let presses = 0; !(await hasFocus(target)); presses++) {
      assert.ok(presses < 20, `the keyboard does not reach ${target}`);
      await keyboard.press(key);
    }
    assert.equal(await target.evaluate((element) => getComputedStyle(element).outlineStyle), "solid");
  };
  await open(node.url, "");
  await tabTo(page.getByLabel("API token"));
  await keyboard.type(`${token}\n`);
  await see("Nothing needs attention");
  await tabTo(role("link", "Routes"), "Shift+Tab");
  await keyboard.press("Enter");
  await tabTo(role("button", "Switch site"));
  await keyboard.press("Enter");
  await see("Mode");
  await keyboard.press("ArrowUp");
  await tabTo(page.getByRole("textbox", { name: "For" }));
  await keyboard.type("soon\n");
  await see('for: "soon" is not a duration above zero', page.getByRole("dialog"));
  await keyboard.press("ControlOrMeta+a");
  await keyboard.type("30");
  await page.waitForResponse("**/v1/status");
  await keyboard.type("m\n");
  await see("ends in 30 min");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.ok(await hasFocus(role("button", "Switch site")));
  assert.equal((await node.get("/")).status, 503);
});
