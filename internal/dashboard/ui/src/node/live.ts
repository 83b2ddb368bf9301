import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { figuresOf, type Point } from "./point";
import { type Rates, ratesBetween, secondsBetween } from "./rates";
import type { Status } from "./types";

/** The seconds that the tables' rates and the verdicts go by, and that the charts show at most. */
const recentSpan = 10;
const chartSpan = 300;
/** The seconds without a failure after which an upstream is on the mend. */
export const latestSpan = 3;

/** All that the dashboard knows of a node. */
export interface Live {
  status: Status;
  recent: Rates;
  latest: Rates;
  points: Point[];
  snapshots: Status[];
  /** The snapshot that the last point ends with. */
  plotted: Status;
}

export function advance(live: Live | undefined, status: Status): Live {
  const at = Date.parse(status.taken) / 1000;
  const points = live?.points.filter((point) => point.at < at && point.at > at - chartSpan) ?? [];
  if (live?.status.started !== status.started || secondsBetween(live.status, status) < 0) {
    // The counters have begun again, or are another node's.
    const recent = ratesBetween(status, status);
    return { status, recent, latest: recent, points: [...points, { at }], snapshots: [status], plotted: status };
  }
  const earlier = live.snapshots.filter((old) => secondsBetween(old, status) <= recentSpan);
  const snapshots = [...earlier, status];
  const recent = ratesBetween(earlier[0] ?? live.status, status);
  const start = earlier.findLast((old) => secondsBetween(old, status) >= latestSpan);
  const latest = start ? ratesBetween(start, status) : recent;
  const step = secondsBetween(live.plotted, status);
  if (step < 0.9) return { ...live, status, recent, latest, snapshots }; // a refresh after an action, too short for a rate
  if (step > recentSpan) points.push({ at: at - step / 2 });
  points.push({ at, ...figuresOf(status, ratesBetween(live.plotted, status)) });
  return { status, recent, latest, points, snapshots, plotted: status };
}

export const LiveContext = createContext<Live | undefined>(undefined);

export function useLive(): Live {
  const live = useContext(LiveContext);
  if (!live) throw new Error("a view is shown before the node has answered");
  return live;
}
