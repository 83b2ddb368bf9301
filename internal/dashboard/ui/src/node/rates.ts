import { sum } from "../format";
import type { Flow, FlowKind, Route, Status, Upstream } from "./types";

/** What has happened between two snapshots of one process, in events a second. */
export type Rates = ReturnType<typeof ratesBetween>;
export type RouteRates = ReturnType<typeof routeRates>;
export type FlowRates = ReturnType<typeof flowRates>;
export type UpstreamRates = ReturnType<typeof upstreamRates>;

/** Turns a counter's two readings into a rate. One that has been reset gives none. */
type Pace = (before: number, after: number) => number;

export const flowsOf = (status: Status, kind: FlowKind) => (kind === "groups" ? status.bus.groups : status.queues);

export const secondsBetween = (before: Status, after: Status) =>
  (Date.parse(after.taken) - Date.parse(before.taken)) / 1000;

export function ratesBetween(before: Status, after: Status) {
  const seconds = secondsBetween(before, after);
  const pace: Pace = (a, b) => (seconds > 0 ? Math.max(b - a, 0) / seconds : 0);
  const pair = <T extends { name: string }, R>(was: T[], is: T[], rates: (a: T, b: T, pace: Pace) => R) => {
    const earlier = new Map(was.map((item) => [item.name, item]));
    return new Map(is.map((item) => [item.name, rates(earlier.get(item.name) ?? item, item, pace)]));
  };
  // The bus's totals are its owner's, and another owner's have nothing to do with them.
  const busBefore = before.cluster?.owner === after.cluster?.owner ? before : after;
  return {
    seconds,
    unmatched: pace(before.unmatched, after.unmatched),
    published: pace(busBefore.bus.published, after.bus.published),
    routes: pair(before.routes, after.routes, routeRates),
    upstreams: pair(before.upstreams, after.upstreams, upstreamRates),
    groups: pair(busBefore.bus.groups, after.bus.groups, flowRates),
    queues: pair(busBefore.queues, after.queues, flowRates),
  };
}

function trafficRates(a: Route | Upstream, b: Route | Upstream, pace: Pace) {
  return {
    requests: pace(a.requests, b.requests),
    errors: pace(a.errors, b.errors),
    latency: b.latency.map((count, i) => pace(a.latency[i] ?? 0, count)),
  };
}

const hits = ({ cache }: Route) => cache.hit + cache.stale + cache.coalesced;
const reads = ({ cache }: Route) => sum(Object.values(cache), (n) => n);

function routeRates(a: Route, b: Route, pace: Pace) {
  return {
    ...trafficRates(a, b, pace),
    answers: pace(a.answers, b.answers),
    degradedRequests: pace(a.degraded_requests, b.degraded_requests),
    degradedAnswers: pace(a.degraded_answers, b.degraded_answers),
    hits: pace(hits(a), hits(b)),
    reads: pace(reads(a), reads(b)),
  };
}

function upstreamRates(a: Upstream, b: Upstream, pace: Pace) {
  return { ...trafficRates(a, b, pace), shed: pace(a.shed, b.shed), wasBusy: a.pool.active > 0 };
}

function flowRates(a: Flow, b: Flow, pace: Pace) {
  const ended = ({ totals }: Flow) => totals.acked + totals.dead + totals.skipped;
  return {
    arrived: pace(ended(a) + a.backlog, ended(b) + b.backlog),
    delivered: pace(a.totals.delivered, b.totals.delivered),
    acked: pace(a.totals.acked, b.totals.acked),
    retried: pace(a.totals.retried, b.totals.retried),
    died: pace(a.totals.dead, b.totals.dead),
    growth: pace(a.backlog, b.backlog),
  };
}
