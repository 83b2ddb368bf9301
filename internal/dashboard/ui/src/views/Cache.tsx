import { count, size } from "../format";
import { useLive } from "../node/live";
import type { Store } from "../node/types";
import { Badge } from "../parts/Badge";
import { Facts, Gauge, Panel } from "../parts/Panel";
import { byName, Named, Table } from "../parts/Table";
import { When } from "../parts/When";
import { Purge } from "./Purge";

export function Cache() {
  const { cache, stores, filters } = useLive().status;
  const used = `${size(cache.bytes)} of ${size(cache.max_bytes)}`;
  return (
    <>
      <Purge />
      <Panel title="Memory">
        <Facts
          of={{
            Used: <Gauge label="Memory in use" used={cache.bytes} of={cache.max_bytes} text={used} />,
            Entries: count(cache.entries),
            Evictions: count(cache.evictions),
            Purges: count(cache.purges),
          }}
        />
      </Panel>
      {stores.map((store) => (
        <StorePanel key={store.name} store={store} />
      ))}
      {filters.length > 0 && (
        <Panel title="Filters">
          <Table
            label="Filters"
            rows={filters}
            keyOf={byName}
            columns={[
              { head: "Filter", cell: ({ name, error }) => <Named name={name} detail={error} /> },
              { head: "State", cell: ({ state }) => <Badge tone={state === "ready" ? "good" : "warn"}>{state}</Badge> },
              { head: "Ids", look: "figure", cell: ({ ids }) => count(ids) },
              { head: "Loaded", look: "figure", cell: ({ loaded }) => (loaded ? <When time={loaded} /> : "never") },
            ]}
          />
        </Panel>
      )}
    </>
  );
}

function StorePanel({ store: { name, hits, misses, errors, shards } }: { store: Store }) {
  return (
    <Panel title={`Store ${name}`}>
      <Facts of={{ Hits: count(hits), Misses: count(misses), Errors: count(errors) }} />
      <Table
        label={`Shards of ${name}`}
        rows={shards}
        keyOf={byName}
        columns={[
          { head: "Shard", cell: (shard) => <Named name={shard.name} detail={shard.error} /> },
          { head: "State", cell: ({ up }) => <Badge tone={up ? "good" : "bad"}>{up ? "up" : "down"}</Badge> },
        ]}
      />
    </Panel>
  );
}
