import { count, duration, percent, plural, rate, share } from "../format";
import { quantile } from "../node/latency";
import { type Live, latestSpan } from "../node/live";
import type { UpstreamRates } from "../node/rates";
import type { Upstream } from "../node/types";
import { type Finding, type Tone, worstFirst } from "./finding";

export const verdicts: Record<Tone, string> = { bad: "Sick", warn: "Strained", note: "Draining", good: "Healthy" };

/** Says how an upstream is, and why. */
export function examine(upstream: Upstream, { status, recent, latest }: Live): { tone: Tone; symptoms: Finding[] } {
  const rates = recent.upstreams.get(upstream.name);
  const symptoms = worstFirst([
    ...stateSymptoms(upstream),
    ...(rates ? failures(rates, latest.upstreams.get(upstream.name)) : []),
    ...(rates ? silence(upstream, rates, recent.seconds) : []),
    ...(rates ? slowness(upstream, rates, status.latency_bounds) : []),
  ]);
  return { tone: symptoms[0]?.tone ?? "good", symptoms };
}

function* stateSymptoms({ breaker, servers, pool }: Upstream): Generator<Finding> {
  if (breaker === "open") yield { tone: "bad", text: "Breaker open" };
  if (breaker === "recovering") yield { tone: "warn", text: "Breaker recovering" };
  const serving = servers.some((server) => server.health === "up" && !server.drained);
  for (const state of ["down", "ejected", "drained"]) {
    const n = servers.filter((server) => (server.drained ? "drained" : server.health) === state).length;
    const tone = !serving ? "bad" : state === "drained" ? "note" : "warn";
    if (n > 0) yield { tone, text: `${n} of ${plural(servers.length, "server")} ${state}` };
  }
  if (pool.queued > 0) yield { tone: "warn", text: `${count(pool.queued)} waiting for the pool` };
}

function* failures(rates: UpstreamRates, latest = rates): Generator<Finding> {
  const failing = share(rates.errors, rates.requests) ?? 0;
  if (failing < 0.05 && rates.shed === 0) return;
  // The rates remember an outage for a while after its end.
  const isMending = latest.requests > 0 && latest.errors + latest.shed === 0;
  const worst = isMending ? "warn" : "bad";
  if (failing >= 0.05) yield { tone: failing >= 0.25 ? worst : "warn", text: `${percent(failing)} of requests fail` };
  if (rates.shed > 0) yield { tone: worst, text: `Shedding ${rate(rates.shed)}` };
  if (isMending) yield { tone: "good", text: `None failed or shed in the last ${latestSpan} s` };
}

function* silence({ pool }: Upstream, rates: UpstreamRates, seconds: number): Generator<Finding> {
  // A request has no latency until it ends, so a backend that hangs shows in no other figure.
  if (rates.requests === 0 && rates.wasBusy && pool.active > 0 && seconds >= 3) {
    yield { tone: "warn", text: `No new answer for ${count(seconds)} s, with ${count(pool.active)} under way` };
  }
}

function* slowness(upstream: Upstream, rates: UpstreamRates, bounds: number[]): Generator<Finding> {
  const median = quantile(0.5, rates.latency, bounds) ?? 0;
  const tail = quantile(0.9, rates.latency, bounds) ?? 0;
  const usual = quantile(0.5, upstream.latency, bounds) ?? 0;
  if (median >= 0.1 && median >= 4 * usual) {
    yield { tone: "warn", text: `Slow: median ${duration(median)}, usually ${duration(usual)}` };
  } else if (median >= 0.5 || tail >= 1) {
    yield { tone: "warn", text: `Slow: median ${duration(median)}, p90 ${duration(tail)}` };
  }
}
