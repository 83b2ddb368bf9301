import { share, sum } from "../format";
import { quantile } from "./latency";
import { flowsOf, type Rates } from "./rates";
import type { FlowKind, Status } from "./types";

export type Figure = keyof ReturnType<typeof figuresOf>;

/** One moment on the charts, at a time in Unix seconds. Without figures it is a gap. */
export type Point = { at: number } & Partial<Record<Figure, number | null>>;

export function figuresOf(status: Status, rates: Rates) {
  const routes = [...rates.routes.values()];
  // A page's reads and answers are counted in its parts.
  const proxied = status.routes.filter((route) => route.upstream).flatMap(({ name }) => rates.routes.get(name) ?? []);
  const latency = [...status.latency_bounds, Infinity].map((_, i) => sum(routes, (r) => r.latency[i] ?? 0));
  const pushed = (kind: FlowKind) =>
    sum(flowsOf(status, kind), (flow) => (flow.push && rates[kind].get(flow.name)?.delivered) || 0);
  const pushes = status.cluster?.owner === status.cluster?.node ? pushed("groups") + pushed("queues") : 0;
  const asked = sum(proxied, (r) => r.answers) + pushes;
  const sent = sum([...rates.upstreams.values()], (u) => u.requests);
  const hits = sum(proxied, (r) => r.hits);
  const reads = sum(proxied, (r) => r.reads);
  return {
    requests: sum(routes, (r) => r.requests) + rates.unmatched,
    errors: sum(routes, (r) => r.errors),
    degraded: sum(routes, (r) => r.degradedRequests),
    hitRatio: share(hits, reads),
    p50: quantile(0.5, latency, status.latency_bounds),
    p99: quantile(0.99, latency, status.latency_bounds),
    asked,
    sent,
    spared: share(Math.max(asked - sent, 0), asked),
  };
}
