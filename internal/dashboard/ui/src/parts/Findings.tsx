import { useState } from "preact/hooks";
import { count } from "../format";
import type { Concern } from "../health/concerns";
import type { Finding } from "../health/finding";
import { Badge, Mark } from "./Badge";
import { Panel } from "./Panel";

export function Symptoms({ of }: { of: Finding[] }) {
  return of.length === 0 ? null : (
    <p class="symptoms">
      {of.map(({ tone, text }) => (
        <Badge key={text} tone={tone}>
          {text}
        </Badge>
      ))}
    </p>
  );
}

const most = 6;

export function Concerns({ title, of }: { title: string; of: Concern[] }) {
  const [all, setAll] = useState(false);
  return of.length === 0 ? null : (
    <Panel title={title} look={of[0]?.tone === "bad" ? "alarm bad" : ""}>
      <ul class="concerns">
        {(all ? of : of.slice(0, most)).map(({ tone, subject, href, text }) => (
          <li key={subject + href}>
            <Mark tone={tone} />
            <span>
              <a href={href}>{subject}</a> {text}
            </span>
          </li>
        ))}
        {of.length > most && (
          <li>
            <button type="button" onClick={() => setAll(!all)}>
              {all ? "Show fewer" : `Show all ${count(of.length)}`}
            </button>
          </li>
        )}
      </ul>
    </Panel>
  );
}
