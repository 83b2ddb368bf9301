import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { wordsOf } from "../node/api";
import { Mark } from "./Badge";

interface Props {
  title: string;
  badge?: ComponentChildren;
  tools?: ComponentChildren;
  look?: string;
  children: ComponentChildren;
}

export function Panel({ title, badge, tools, look = "", children }: Props) {
  const id = useId();
  return (
    <section class={`panel ${look}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {badge}
        {tools && <div class="buttons">{tools}</div>}
      </header>
      {children}
    </section>
  );
}

/** Shows named values side by side, without those that are undefined. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  const facts = Object.entries(of).filter(([, value]) => value !== undefined);
  return (
    <dl class="facts">
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Fault({ error }: { error: unknown }) {
  return error ? (
    <p class="fault bad" role="alert">
      <Mark tone="bad" silent />
      {wordsOf(error)}
    </p>
  ) : null;
}

export function Gauge({ label, used, of, text }: { label: string; used: number; of: number; text: string }) {
  return (
    <span class="gauge">
      <meter aria-label={label} value={used} max={of} />
      {text}
    </span>
  );
}
