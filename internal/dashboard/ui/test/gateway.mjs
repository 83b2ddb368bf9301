import assert from "node:assert/strict";
import { inBrowser } from "./browser.mjs";
import { backend, freeAddress, weir } from "./servers.mjs";

inBrowser("one click degrades a sick upstream, and one restores it", async (t, { open, press, see, role }) => {
  const [prices, items] = [await backend(t), await backend(t)];
  const node = await weir(t, {
    upstreams: { prices: { servers: [prices.url], breaker: false }, items: { servers: [items.url] } },
    routes: {
      price: { match: "/price", upstream: "prices", fallback: { json: { price: null } } },
      offer: { match: "/offer/{n}", upstream: "prices", cache: { ttl: "1h" } },
      legacy: { match: "/legacy", upstream: "prices" },
      item: { match: "/item", upstream: "items" },
      page: { match: "GET /page", merge: { parts: { item: "/item", price: "/price" } } },
    },
  });
  await node.call("PUT", "switches/legacy", { mode: "off" });
  await node.call("PUT", "switches/offer", { ttl: "2h" });
  const stored = await node.get("/offer/1");
  prices.status = 500;
  node.load(() => ["/page"]);
  await open(node.url);
  const attention = role("region", "Needs attention");
  await see("100% of requests fail", attention);
  await see("Part of the pages: page", attention);
  assert.deepEqual(await attention.getByRole("heading").allTextContents(), ["prices", "Also look at"]);

  await press("Degrade prices");
  await see("Degraded offer, price.");
  prices.status = 200;
  assert.deepEqual(await node.get("/offer/1"), stored);
  assert.equal((await node.get("/offer/2")).status, 503);
  assert.equal((await node.get("/offer/2", { method: "POST" })).status, 503);
  const { body } = await node.get("/page");
  assert.ok(body.item.n > 0 && body.price.price === null);

  await press("Restore prices");
  await see("Restored offer, price.");
  assert.ok((await node.get("/price")).body.n > 0);
  assert.deepEqual((await node.call("GET", "switches")).switches, [
    { route: "legacy", mode: "off" },
    { route: "offer", mode: "normal", ttl: "2h" },
  ]);
});

inBrowser("an upstream that answers again is no longer called sick", async (t, { open, see, role }) => {
  const app = await backend(t);
  app.status = 500;
  const node = await weir(t, {
    upstreams: { app: { servers: [app.url], breaker: { cooldown: "1s", max_cooldown: "1s" } } },
    routes: { site: { match: "/", upstream: "app", cache: false } },
  });
  node.load(() => ["/"]);
  await open(node.url);
  const card = role("region", "app");
  await see("Shedding", card);
  await see("upstream is sick", card);
  app.status = 200;
  await see("None failed or shed in the last 3 s", card);
  assert.match(await card.textContent(), /upstream is strained.*Shedding/);
});

inBrowser("the first screen names each kind of trouble", async (t, { open, see, role }) => {
  const [slow, stuck] = [await backend(t), await backend(t)];
  slow.delay = 600;
  stuck.delay = 60_000;
  const upstreams = {
    half: { servers: [(await backend(t)).url, `http://${await freeAddress()}`] },
    gone: { servers: [`http://${await freeAddress()}`], health: "/" },
    slow: { servers: [slow.url] },
    stuck: { servers: [stuck.url], pool: { max: 1, queue: 2 } },
  };
  const names = Object.keys(upstreams);
  const node = await weir(t, {
    upstreams,
    stores: { core: { redis: [await freeAddress()] } },
    filters: { skus: { source: "missing.txt" } },
    routes: Object.fromEntries(names.map((name) => [name, { match: `/${name}`, upstream: name, cache: false }])),
    groups: { mail: { topics: ["a"] } },
  });
  node.load(() => names.map((name) => `/${name}`), 100);
  await node.call("POST", "topics/a", {});
  await open(node.url);
  for (const [name, ...symptoms] of [
    ["gone", "Breaker open", "1 of 1 server down"],
    ["half", "1 of 2 servers ejected"],
    ["slow", "Slow: median"],
    ["stuck", "2 waiting for the pool", "Shedding", "No new answer"],
  ]) {
    for (const symptom of symptoms) await see(symptom, role("region", name));
  }
  await see("Store core has 1 of 1 shard down");
  await see("Filter skus lets every id through");
  await node.call("POST", "topics/a", {});
  await see("Group mail has a backlog of 2, growing");
});

inBrowser("charts follow the traffic, and outlive a restart", async (t, { page, open, see, role }) => {
  const app = await backend(t);
  const node = await weir(t, {
    upstreams: { app: { servers: [app.url] } },
    routes: { site: { match: "/", upstream: "app", cache: { ttl: "1h" } } },
  });
  // Three in four are hits, and there are at most 100 a second.
  node.load((i) => ["/", "/", "/", `/${i}`]);
  await open(node.url);
  await see(/^7\d(\.\d)?% of reads/, role("region", "Hit ratio"));
  await see(/^7\d(\.\d)?% never reaches/, role("region", "Load taken off backends"));
  await see(/p99 [\d.]+ ms/, role("region", "Latency"));
  await page.evaluate(() => {
    const headline = document.querySelector(".headline strong");
    window.shown = [];
    const note = () => window.shown.push(headline.textContent);
    new MutationObserver(note).observe(headline, { characterData: true, childList: true, subtree: true });
  });
  await node.kill();
  await see(/the node does not answer. These figures are old/, page.getByRole("alert"));
  await node.start();
  await page.waitForFunction(() => window.shown.includes("–") && window.shown.at(-1) !== "–");
  for (const figure of await page.evaluate(() => window.shown)) {
    assert.ok(figure === "–" || (figure >= 0 && figure < 200), figure);
  }
  assert.equal(await page.getByRole("alert").count(), 0);
});

inBrowser("purges, drains and resizes reach the node", async (t, { page, open, go, press, see, role, row }) => {
  const [a, b] = [await backend(t), await backend(t)];
  const routes = { item: { match: "/item/{sku}", upstream: "app", cache: { ttl: "1h", tags: ["sku:{sku}"] } } };
  for (let i = 0; i < 1000; i++) routes[`r${i}`] = { match: `/r${i}`, upstream: "app" };
  const node = await weir(t, { upstreams: { app: { servers: [a.url, b.url] } }, routes });
  const fetches = async () => {
    const before = a.requests + b.requests;
    for (const sku of [1, 2, 3]) await node.get(`/item/${sku}`);
    return a.requests + b.requests - before;
  };
  await fetches();
  await open(node.url);
  await go("Cache and purge");
  await role("textbox", "Tags").fill("sku:1");
  await role("textbox", "URLs").fill("/item/2\n");
  await press("Purge");
  await see("Purged 2 names");
  assert.equal(await fetches(), 2);

  await role("textbox", "Routes").fill("item");
  await page.getByLabel("Soft").check();
  await press("Purge");
  assert.equal(await fetches(), 0);
  await press("Purge", page.getByRole("dialog"));
  await see("Soft-purged 3 names");
  assert.equal(await fetches(), 3);

  await go("Upstreams");
  await press(`Drain ${a.url}`);
  await see("up, drained", row(a.url));
  await press("Resize pool of app");
  await page.getByLabel("Max").fill("7");
  await press("Apply");
  await see("0 of 7");
  const [{ pool, servers }] = (await node.call("GET", "status")).upstreams;
  assert.deepEqual([pool.max, ...servers.map(({ drained }) => drained)], [7, true, false]);

  await go("Routes");
  await see("1,001 of 1,001");
  assert.equal(await page.locator("tbody").count(), 50);
  await role("searchbox", "Find routes").fill("/r999");
  await role("button", "Switch r999").waitFor();
});
