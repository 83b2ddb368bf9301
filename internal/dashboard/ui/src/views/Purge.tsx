import { useState } from "preact/hooks";
import { few, plural } from "../format";
import { api } from "../node/api";
import { Action } from "../parts/Action";
import { Panel } from "../parts/Panel";

// A URL may hold a comma, and a tag may not.
const kinds = [
  { key: "tags", label: "Tags", example: "sku:42", between: /[\s,]+/ },
  { key: "urls", label: "URLs", example: "/products/42", between: /\s+/ },
  { key: "prefixes", label: "Prefixes", example: "/search", between: /\s+/ },
  { key: "routes", label: "Routes", example: "product", between: /[\s,]+/ },
];

export function Purge() {
  const [typed, setTyped] = useState<Record<string, string>>({});
  const [soft, setSoft] = useState(false);
  const names = Object.fromEntries(
    kinds.map(({ key, between }) => [key, (typed[key] ?? "").split(between).filter(Boolean)]),
  );
  const broad = [...(names.prefixes ?? []), ...(names.routes ?? [])];
  const question = {
    title: "Purge all of these?",
    body: (
      <p>
        Every response under <b>{few(broad)}</b> will have to be {soft ? "revalidated" : "fetched again"}, which puts
        load on the backends.
      </p>
    ),
  };
  const run = async () => {
    const purged = await api.purge({ ...names, soft });
    return `${purged.soft ? "Soft-purged" : "Purged"} ${plural(purged.names, "name")}: ${few(Object.values(names).flat())}`;
  };
  return (
    <Panel title="Purge" badge={<small>One on each line. A path stands for that path on any host.</small>}>
      <div class="fields">
        {kinds.map(({ key, label, example }) => (
          <label key={key}>
            {label}
            <textarea
              rows={3}
              spellcheck={false}
              autocapitalize="off"
              placeholder={example}
              value={typed[key] ?? ""}
              onInput={(event) => setTyped({ ...typed, [key]: event.currentTarget.value })}
            />
          </label>
        ))}
      </div>
      <div class="remedy">
        <label class="check">
          <input type="checkbox" checked={soft} onChange={() => setSoft(!soft)} />
          <span>
            Soft <small>Make the copies stale and keep them, in case the backend fails.</small>
          </span>
        </label>
        <Action verb="Purge" look="primary" ask={broad.length > 0 ? question : undefined} run={run} />
      </div>
    </Panel>
  );
}
