import { useState } from "preact/hooks";
import { api } from "../node/api";
import { useLive } from "../node/live";
import type { Mode, Route, Switch } from "../node/types";
import { Action, fieldOf } from "../parts/Action";

const modes: Record<Mode, string> = {
  normal: "Answer as the file says.",
  cache_only: "Ask the upstream nothing. Stored copies answer, then the fallback, then 503.",
  fallback: "Answer with the route's fallback.",
  off: "Answer 503.",
};

interface Props {
  route: Route;
  set?: Switch;
}

export function SwitchRoute({ route, set }: Props) {
  const run = async (form: FormData) => {
    const mode = fieldOf(form, "mode") as Mode;
    await api.switchRoute(route.name, { mode, ttl: fieldOf(form, "ttl"), for: fieldOf(form, "for") });
    return `Switched ${route.name} to ${mode}.`;
  };
  const ask = { title: `Switch ${route.name}`, verb: "Apply", body: <Fields route={route} set={set} /> };
  return <Action verb="Switch" object={route.name} ask={ask} run={run} />;
}

export function RestoreRoute({ name }: { name: string }) {
  const run = () => api.switchRoute(name, { mode: "normal" }).then(() => `Restored ${name}.`);
  return <Action verb="Restore" object={name} run={run} />;
}

function Fields({ route, set }: Props) {
  const { taken } = useLive().status;
  // The form starts from the switch as it was when it opened, whatever the polls bring.
  const [first] = useState({
    mode: set?.mode ?? "normal",
    ttl: set?.ttl,
    lasts: set?.until && `${Math.ceil((Date.parse(set.until) - Date.parse(taken)) / 1000)}s`,
  });
  const lacks: Record<string, unknown> = { fallback: !route.fallback, cache_only: route.queue || route.publish };
  return (
    <>
      <fieldset>
        <legend>Mode</legend>
        {Object.entries(modes).map(([mode, meaning]) => (
          <label key={mode} class="check">
            <input
              type="radio"
              name="mode"
              value={mode}
              defaultChecked={mode === first.mode}
              disabled={!!lacks[mode]}
            />
            <span>
              {mode} <small>{lacks[mode] ? "This route has nothing to answer with in this mode." : meaning}</small>
            </span>
          </label>
        ))}
      </fieldset>
      <div class="fields">
        {route.upstream && (
          <label>
            TTL <input name="ttl" defaultValue={first.ttl} placeholder="such as 10m" />
            <small>Replaces the lifetime of cached responses.</small>
          </label>
        )}
        <label>
          For <input name="for" defaultValue={first.lasts} placeholder="such as 30m" />
          <small>Without it, the switch lasts until it is changed.</small>
        </label>
      </div>
    </>
  );
}
