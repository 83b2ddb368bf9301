import assert from "node:assert/strict";
import { inBrowser } from "./browser.mjs";
import { freeAddress, weir } from "./servers.mjs";

const markup = "<img src=x onerror=alert(1)><b>bold</b>";
const exact = `{"id": 12345678901234567890123, "price": 1.10, "note": "${markup}"}`;

async function assertShownExactly(page) {
  const shown = `{\n  "id": 12345678901234567890123,\n  "price": 1.10,\n  "note": "${markup}"\n}`;
  assert.equal(await page.locator("pre", { hasText: "price" }).textContent(), shown);
  assert.equal(await page.locator("main img").count(), 0);
}

inBrowser("a group is paused, and its dead letters handled", async (t, { page, open, go, press, see, role, row }) => {
  const node = await weir(t, { groups: { mail: { topics: ["user.>"] } } });
  const pull = async () => (await node.call("POST", "groups/mail/pull", { max: 100 })).messages;
  const state = () => node.call("GET", "groups/mail");
  const { id } = await node.call("POST", "topics/user.exact", exact);
  await node.call("POST", "topics/user.large", { text: "x".repeat(1_000_000) });
  await node.call("POST", "messages", { messages: Array(25).fill({ topic: "user.plain", body: 1 }) });
  await open(node.url);
  await go("Groups");
  await press("Pause mail");
  await see("paused", row("mail"));
  assert.deepEqual(await pull(), []);
  await press("Resume mail");
  await see("running", row("mail"));
  const bury = async (count) => {
    while (count > 0) {
      const { messages } = await node.call("POST", "groups/mail/pull", { max: 100, wait: "10s" });
      const receipts = messages.map(({ receipt }) => receipt);
      await node.call("POST", "groups/mail/nack", { receipts, requeue: false, error: markup });
      count -= messages.length;
    }
  };
  await bury(27);

  await role("link", "Dead letters of mail: 27").click();
  await see(markup, row("user.exact"));
  await press(`Details of ${id}`);
  await assertShownExactly(page);
  await row("user.large").getByText("Details").click();
  await see("Show all 1,000,016 characters");
  await press("Next");
  await see("Page 2");
  await press("Previous");

  await press(`Replay ${id}`);
  await see("Replayed 1 dead letter.");
  const [again] = (await node.call("POST", "groups/mail/pull", { wait: "10s" })).messages;
  assert.equal(again.id, id);
  await row("user.large").getByText("Discard").click();
  await press("Discard", page.getByRole("dialog"));
  await see("Discarded 1 dead letter.");

  await press("Discard all");
  await see("Discard 25 dead letters of mail?");
  await page.keyboard.press("Escape");
  assert.equal((await state()).dead, 25);
  await press("Replay all");
  await press("Replay all", page.getByRole("dialog"));
  await see("There are none.");
  assert.equal((await state()).backlog, 26);
});

inBrowser("a stalled group says why", async (t, { page, open, go, see, row }) => {
  const node = await weir(t, { groups: { mail: { topics: ["a"] } } });
  // Only a RabbitMQ in trouble stalls a group, so the member is added on the way.
  const status = await node.call("GET", "status");
  status.bus.groups[0].stalled = "its queue has no leader";
  await page.route("**/v1/status", (route) => route.fulfill({ json: status }));
  await open(node.url);
  await see("Group mail is stalled, with a backlog of 0 or more: its queue has no leader");
  await go("Groups");
  await see(/^stalled$/, row("its queue has no leader"));
});

inBrowser("jobs are found, cancelled and retried", async (t, { page, open, go, press, see, role, row }) => {
  const node = await weir(t, {
    queues: { reports: {}, other: {} },
    schedules: { nightly: { cron: "0 3 29 2 *", queue: "other" } },
  });
  const { id } = await node.call("POST", "jobs", `{"queue": "reports", "payload": ${exact}}`);
  const [{ receipt }] = (await node.call("POST", "queues/reports/pull", { worker: "<i>w</i>", wait: "10s" })).jobs;
  await node.call("POST", "queues/reports/nack", { receipts: [receipt], requeue: false, error: markup });
  await Promise.all(Array.from({ length: 25 }, () => node.call("POST", "jobs", { queue: "other" })));
  const state = async () => (await node.call("GET", `jobs/${id}`)).state;

  await open(node.url);
  await see("Queue reports has 1 failed job");
  await go("Queues");
  await see("other", row("nightly"));
  await press("Pause other");
  await see("Paused other.");
  assert.ok((await node.call("GET", "queues/other")).paused);

  await go("Jobs");
  await press("Next");
  await see(markup, row(id));
  await role("combobox", "State").selectOption("queued");
  await row(id).waitFor({ state: "detached" });
  await role("combobox", "Queue").selectOption("reports");
  await see("No jobs to show.");
  await role("combobox", "State").selectOption("failed");
  await role("link", id).click();
  await see("worker <i>w</i>", role("table", "History"));
  await assertShownExactly(page);

  await press(`Retry job ${id}`);
  await see("Retried job");
  assert.equal(await state(), "queued");
  await press(`Cancel job ${id}`);
  await see("cancelled", role("table", "History"));
  assert.equal(await state(), "cancelled");
});

inBrowser("a cluster shows its nodes, and the loss of its owner", async (t, { page, open, go, see, row }) => {
  const peers = [await freeAddress(), await freeAddress(), await freeAddress()];
  const [first, ...others] = await Promise.all(
    peers.map((listen, i) =>
      weir(t, { groups: { g: { topics: ["a"] } }, bus: { cluster: { name: `n${i}`, listen, peers, secret: "ours" } } }),
    ),
  );
  await open(first.url);
  await go("Cluster");
  await see("this node", row("n0"));
  await see("runs the bus");
  await page.getByText("up", { exact: true }).nth(2).waitFor();
  await Promise.all(others.map((node) => node.kill()));
  await see("silent", row("n2"));
  await go("Overview");
  await see("Cluster has no owner, so writes are refused");
});
