import { type ComponentChildren, createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import { wordsOf } from "../node/api";
import { Dialog } from "./Dialog";

/** Tells the reader how an action has ended, once the figures show it. */
export const Report = createContext<(tone: "good" | "bad", text: string) => Promise<void>>(async () => {});

interface Props {
  verb: string;
  /** What the verb is done to, for those who do not see the row that the button is in. */
  object?: string;
  look?: "primary" | "danger";
  /** An idle button does nothing, but unlike a disabled one keeps the focus. */
  idle?: boolean;
  /** A question or a form that comes first. */
  ask?: { title: string; verb?: string; body: ComponentChildren };
  /** Does it, and says what was done. */
  run(form: FormData): Promise<string>;
}

export function Action({ verb, object, look, idle, ask, run }: Props) {
  const report = useContext(Report);
  const [phase, setPhase] = useState<"asking" | "busy">();
  const submit = async (form: FormData) => report("good", await run(form));
  const press = async (click: MouseEvent) => {
    // By the second click of two, Pause may have become Resume, or another row have moved here.
    if (idle || phase === "busy" || click.detail > 1) return;
    if (ask) return setPhase("asking");
    setPhase("busy");
    await submit(new FormData()).catch((error) => report("bad", wordsOf(error)));
    setPhase(undefined);
  };
  return (
    <>
      <button
        type="button"
        class={idle ? undefined : look}
        aria-label={object && `${verb} ${object}`}
        aria-haspopup={ask && "dialog"}
        aria-disabled={idle}
        aria-busy={phase === "busy"}
        onClick={press}
      >
        {verb}
      </button>
      {phase === "asking" && ask && (
        <Dialog
          title={ask.title}
          verb={ask.verb ?? verb}
          danger={!ask.verb}
          submit={submit}
          onClose={() => setPhase(undefined)}
        >
          {ask.body}
        </Dialog>
      )}
    </>
  );
}

export const fieldOf = (form: FormData, name: string) => String(form.get(name) ?? "").trim();
