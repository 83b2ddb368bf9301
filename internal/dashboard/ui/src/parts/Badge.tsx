import type { ComponentChildren } from "preact";
import type { Tone } from "../health/finding";

const marks: Record<Tone, { name: string; path: string }> = {
  bad: { name: "Critical", path: "M5.5 1.5h5l4 4v5l-4 4h-5l-4-4v-5zM6 6l4 4m0-4l-4 4" },
  warn: { name: "Warning", path: "M8 1.8l6.7 12H1.3zM8 6.5v3m0 2.1v.1" },
  note: { name: "Note", path: "M8 1.5a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM8 7.5V11m0-6v.1" },
  good: { name: "Good", path: "M3 8.5l3.3 3.3L13 4.5" },
};

/** Each tone has a shape of its own, so that none is told by colour alone. */
export function Mark({ tone, silent }: { tone: Tone; silent?: boolean }) {
  return (
    <svg class={`mark ${tone}`} viewBox="0 0 16 16" role="img" aria-label={marks[tone].name} aria-hidden={silent}>
      <path d={marks[tone].path} />
    </svg>
  );
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <span class={`badge ${tone}`}>
      <Mark tone={tone} silent />
      {children}
    </span>
  );
}
