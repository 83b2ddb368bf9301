import type { FunctionComponent } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { clock } from "./format";
import { api, Refusal, wordsOf } from "./node/api";
import { advance, type Live, LiveContext } from "./node/live";
import { usePoll } from "./node/poll";
import { Report } from "./parts/Action";
import { Badge } from "./parts/Badge";
import { Fault } from "./parts/Panel";
import { type Toast, Toasts } from "./parts/Toasts";
import { link, type Place } from "./place";
import type { Theme } from "./theme";
import { Cache } from "./views/Cache";
import { Cluster } from "./views/Cluster";
import { DeadLetters } from "./views/DeadLetters";
import { Groups, Queues } from "./views/Flows";
import { JobRecord } from "./views/JobRecord";
import { Jobs } from "./views/Jobs";
import { Overview } from "./views/Overview";
import { Routes } from "./views/Routes";
import { Upstreams } from "./views/Upstreams";

type Page = FunctionComponent<Place>;
type View = { path: string; title: string; List: Page; Item?: Page };

const overview: View = { path: "", title: "Overview", List: Overview };
const views: View[] = [
  overview,
  { path: "routes", title: "Routes", List: Routes },
  { path: "upstreams", title: "Upstreams", List: Upstreams },
  { path: "cache", title: "Cache and purge", List: Cache },
  { path: "groups", title: "Groups", List: Groups, Item: DeadLetters },
  { path: "queues", title: "Queues", List: Queues },
  { path: "jobs", title: "Jobs", List: Jobs, Item: JobRecord },
  { path: "cluster", title: "Cluster", List: Cluster },
];

const tokenFaults: Record<number, string> = {
  401: "The node does not know this token.",
  403: "This is a narrow token, from api.tokens. The dashboard needs the operators' token.",
};

/** Polls the node, and frames the view that the address names. */
export function Shell({ place, theme, signOut }: { place: Place; theme: Theme; signOut(fault?: string): void }) {
  const { value: live, error, refresh } = usePoll<Live>("", 1, async (before) => advance(before, await api.status()));
  const [toast, setToast] = useState<Toast>();
  const heading = useRef<HTMLHeadingElement>(null);
  const view = views.find(({ path }) => path === place.view) ?? overview;
  const Page = (place.item && view.Item) || view.List;
  const tokenFault = error instanceof Refusal ? tokenFaults[error.status] : undefined;

  useLayoutEffect(() => {
    if (tokenFault) signOut(tokenFault);
  }, [tokenFault]);
  useEffect(() => {
    document.title = `${view.title} · weir`;
    heading.current?.focus();
  }, [view, place.item]);

  const report = async (tone: Toast["tone"], text: string) => {
    await refresh();
    setToast({ tone, text });
  };
  const age = live ? `These figures are old, from ${clock(new Date(live.status.taken))}. ` : "";
  return (
    <div class="shell">
      <header class="side">
        <p class="brand">
          <img src="assets/icon.svg" alt="" />
          weir
        </p>
        <nav aria-label="Views">
          {views.map(({ path, title }) => (
            <a key={path} href={link(path)} aria-current={path === view.path ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <div class="buttons">
          <button type="button" onClick={theme.toggle}>
            Use {theme.other} theme
          </button>
          <button type="button" onClick={() => signOut()}>
            Sign out
          </button>
        </div>
      </header>
      <main>
        <header>
          <h1 ref={heading} tabIndex={-1}>
            {view.title}
          </h1>
          {live && <small>{identify(live)}</small>}
          {error ? <Badge tone="bad">Not live</Badge> : live ? <Badge tone="good">Live</Badge> : "Connecting…"}
        </header>
        <Fault error={error && `Cannot read the node's status: ${wordsOf(error)}. ${age}Trying again.`} />
        {live && (
          <div class={error ? "view old" : "view"}>
            <LiveContext.Provider value={live}>
              <Report.Provider value={report}>
                <Page key={place.item} {...place} />
              </Report.Provider>
            </LiveContext.Provider>
          </div>
        )}
      </main>
      <Toasts toast={toast} dismiss={() => setToast(undefined)} />
    </div>
  );
}

const identify = ({ status }: Live) =>
  (status.cluster ? `node ${status.cluster.node} · ` : "") + status.listen.join(", ");
