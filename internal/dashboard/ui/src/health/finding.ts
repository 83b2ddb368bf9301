export type Tone = "bad" | "warn" | "note" | "good";

/** Something that an operator should know of. */
export interface Finding {
  tone: Tone;
  text: string;
}

const order: Tone[] = ["bad", "warn", "note", "good"];

export const worstFirst = <T extends { tone: Tone }>(items: T[]) =>
  items.toSorted((a, b) => order.indexOf(a.tone) - order.indexOf(b.tone));
