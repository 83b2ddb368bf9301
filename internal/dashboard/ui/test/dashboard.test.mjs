// The suites share one browser. Their tests mostly wait for polls, so they run side by side.
import { test } from "node:test";
import "./bus.mjs";
import "./gateway.mjs";
import "./access.mjs";
import { browser, tests } from "./browser.mjs";

test("the dashboard", { concurrency: 4, skip: !browser && "chromium is not installed" }, async (t) => {
  t.after(() => browser.close());
  await Promise.all([...tests].map(([name, run]) => t.test(name, run)));
});
