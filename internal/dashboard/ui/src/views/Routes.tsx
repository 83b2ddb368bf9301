import { duration, few, percent, rate, share } from "../format";
import { describeSwitch } from "../health/concerns";
import { quantile } from "../node/latency";
import { useLive } from "../node/live";
import type { RouteRates } from "../node/rates";
import type { Route, Switch } from "../node/types";
import { Badge } from "../parts/Badge";
import { Finder } from "../parts/Finder";
import { Panel } from "../parts/Panel";
import { byName, type Column, Named, Table } from "../parts/Table";
import { When } from "../parts/When";
import { link, type Place } from "../place";
import { RestoreRoute, SwitchRoute } from "./SwitchRoute";

function targetOf({ upstream, queue, publish, parts = [] }: Route): string {
  return upstream || (queue && `queue ${queue}`) || (publish && `topic ${publish}`) || `page of ${few(parts, 3)}`;
}

function SwitchState({ set }: { set?: Switch }) {
  if (!set) return <span class="quiet">normal</span>;
  return (
    <>
      <Badge tone={set.mode === "off" ? "bad" : "warn"}>{describeSwitch(set)}</Badge>
      {set.until && (
        <small>
          ends <When time={set.until} />
        </small>
      )}
    </>
  );
}

export function Routes({ query }: Place) {
  const { status, recent } = useLive();
  const switches = new Map(status.switches.map((set) => [set.route, set]));
  const names = new Set(status.routes.map(byName));
  const strays = status.switches.filter(({ route }) => !names.has(route));
  const only = query.has("only");
  const figure = (head: string, look: string, write: (rates: RouteRates) => string): Column<Route> => ({
    head,
    look: `figure ${look}`,
    cell: ({ name }) => {
      const rates = recent.routes.get(name);
      return rates && write(rates);
    },
  });
  const columns: Column<Route>[] = [
    { head: "Route", cell: ({ name, match }) => <Named name={name} detail={few(match, 3)} /> },
    { head: "Goes to", look: "extra", cell: targetOf },
    figure("Answers", "extra", (r) => rate(r.answers)),
    figure("Hit ratio", "extra", (r) => percent(share(r.hits, r.reads))),
    figure("5xx", "extra", (r) => percent(share(r.errors, r.requests))),
    figure("Degraded", "extra", (r) => percent(share(r.degradedAnswers, r.answers))),
    figure("p99", "extra", (r) => duration(quantile(0.99, r.latency, status.latency_bounds))),
    { head: "Switch", cell: ({ name }) => <SwitchState set={switches.get(name)} /> },
    {
      head: "Actions",
      look: "tools",
      cell: (route) => (
        <>
          {switches.has(route.name) && <RestoreRoute name={route.name} />}
          <SwitchRoute route={route} set={switches.get(route.name)} />
        </>
      ),
    },
  ];
  return (
    <>
      <div class="panel">
        <Finder
          noun="routes"
          items={status.routes.filter(({ name }) => !only || switches.has(name))}
          textOf={(route) => `${route.name} ${route.match} ${targetOf(route)}`}
          tools={
            <label class="check">
              <input
                type="checkbox"
                checked={only}
                onChange={() => location.assign(link("routes", { only: only ? "" : "switched" }))}
              />
              Only switched
            </label>
          }
        >
          {(rows) => <Table label="Routes" columns={columns} rows={rows} keyOf={byName} empty="No routes to show." />}
        </Finder>
      </div>
      {strays.length > 0 && (
        <Panel title="Switches of routes that have left the file">
          <Table
            label="Switches without a route"
            rows={strays}
            keyOf={({ route }) => route}
            columns={[
              { head: "Route", cell: ({ route }) => route },
              { head: "Switch", cell: (set) => <SwitchState set={set} /> },
              { head: "Actions", look: "tools", cell: ({ route }) => <RestoreRoute name={route} /> },
            ]}
          />
        </Panel>
      )}
    </>
  );
}
