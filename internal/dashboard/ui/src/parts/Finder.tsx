import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../format";
import { currentPlace } from "../place";
import { Pager, useTrail } from "./Pager";

interface Props<T> {
  noun: string;
  items: T[];
  /** What a search looks in. */
  textOf(item: T): string;
  perPage?: number;
  tools?: ComponentChildren;
  children(shown: T[]): ComponentChildren;
}

/** Shows one page of the items that fit a search, so that a thousand take no longer to draw than fifty. */
export function Finder<T>({ noun, items, textOf, perPage = 50, tools, children }: Props<T>) {
  const [search, setSearch] = useState(currentPlace().query.get("find") ?? "");
  const wanted = search.trim().toLowerCase();
  const found = items.filter((item) => textOf(item).toLowerCase().includes(wanted));
  const trail = useTrail(`${wanted} ${Math.ceil(found.length / perPage)}`);
  const start = Number(trail.cursor);
  const end = start + perPage;
  return (
    <>
      <div class="toolbar">
        <input
          type="search"
          aria-label={`Find ${noun}`}
          placeholder={`Find ${noun}`}
          value={search}
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
        {tools}
        <span class="tally">
          {count(found.length)} of {count(items.length)}
        </span>
      </div>
      {children(found.slice(start, end))}
      <Pager trail={trail} next={end < found.length ? String(end) : undefined} />
    </>
  );
}
