import { useMemo, useState } from "preact/hooks";
import { count } from "../format";

/** How much is shown at first. A megabyte of text takes a browser seconds to lay out. */
const preview = 10_000;

/** Shows a user's JSON, or the bytes of a message that is not JSON. */
export function Content({ title, json, base64 }: { title: string; json?: unknown; base64?: string }) {
  const [whole, setWhole] = useState(false);
  const { text, note } = useMemo(
    () => (base64 === undefined ? { text: JSON.stringify(json ?? null, null, 2), note: "" } : decode(base64)),
    [json, base64],
  );
  const cut = !whole && text.length > preview;
  return (
    <figure class="content">
      <figcaption>{title + note}</figcaption>
      <pre>{cut ? `${text.slice(0, preview)}…` : text}</pre>
      {text.length > preview && (
        <button type="button" onClick={() => setWhole(!whole)}>
          {cut ? `Show all ${count(text.length)} characters` : "Show less"}
        </button>
      )}
    </figure>
  );
}

function decode(base64: string) {
  try {
    const bytes = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
    return { text: new TextDecoder("utf-8", { fatal: true }).decode(bytes), note: "" };
  } catch {
    return { text: base64, note: " (not text, so in base64)" };
  }
}
