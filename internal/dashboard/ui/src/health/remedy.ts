import { plural } from "../format";
import { api, Refusal, wordsOf } from "../node/api";
import type { Live } from "../node/live";
import type { Mode, Route } from "../node/types";

export interface Step {
  route: string;
  mode: Mode;
  ttl?: string;
}

export const isDegraded = (mode?: Mode) => mode === "cache_only" || mode === "fallback";

/** Finds what depends on an upstream, and the switches that would degrade its routes and restore them. */
export function remediesFor(upstream: string, { status, recent }: Live) {
  const switches = new Map(status.switches.map((s) => [s.route, s]));
  const own = status.routes.filter((route) => route.upstream === upstream);
  const degrade: Step[] = [];
  const restore: Step[] = [];
  for (const { name, fallback } of own) {
    const { mode = "normal", ttl, until } = switches.get(name) ?? {};
    // A call replaces the whole switch. A lasting ttl is carried along, and a route that is off stays off.
    const step = { route: name, ttl: until ? undefined : ttl };
    if (mode === "normal") degrade.push({ ...step, mode: fallback ? "fallback" : "cache_only" });
    else if (isDegraded(mode)) restore.push({ ...step, mode: "normal" });
  }
  return {
    own,
    degrade,
    restore,
    load: (step: Step) => recent.routes.get(step.route)?.answers ?? 0,
    pages: pagesOver(own, status.routes),
    fallingBack: status.routes.filter((route) => route.fallback_upstream === upstream).map(({ name }) => name),
  };
}

/** Names the pages that have any of some routes among their parts, at any depth. */
function pagesOver(parts: Route[], all: Route[]): string[] {
  const pages = all.filter((route) => route.parts);
  const reached = new Set(parts);
  for (const { name } of reached) {
    for (const page of pages) if (page.parts?.includes(name)) reached.add(page);
  }
  return [...reached].slice(parts.length).map(({ name }) => name);
}

/** Sets the switches, the busiest routes' first. A refusal of one does not keep the others from being set. */
export async function apply(steps: Step[], load: (step: Step) => number): Promise<void> {
  const left = steps.toSorted((a, b) => load(b) - load(a)).values();
  const faults: string[] = [];
  const work = async () => {
    for (const { route, ...to } of left) {
      await api.switchRoute(route, to).catch((error: unknown) => {
        if (error instanceof Refusal && error.status === 0) throw error;
        faults.push(`${route}: ${wordsOf(error)}`);
      });
    }
  };
  // Four leave the browser a connection for the polls.
  await Promise.all(Array.from({ length: 4 }, work));
  if (faults.length > 0) {
    throw new Error(faults[0] + (faults.length > 1 ? ` (and ${plural(faults.length - 1, "more fault")})` : ""));
  }
}
