// The suites share one process, and so one browser.
import "./access.mjs";
import "./gateway.mjs";
import "./bus.mjs";
