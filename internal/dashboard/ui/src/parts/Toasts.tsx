import { useEffect } from "preact/hooks";
import { Mark } from "./Badge";

export interface Toast {
  tone: "good" | "bad";
  text: string;
}

/** Shows how the last action ended. A failure stays until it is dismissed or the next action ends. */
export function Toasts({ toast, dismiss }: { toast?: Toast; dismiss(): void }) {
  useEffect(() => {
    if (toast?.tone !== "good") return;
    const timer = setTimeout(dismiss, 6000);
    return () => clearTimeout(timer);
  }, [toast]);
  return (
    <div class="toasts" role="status">
      {toast && (
        <div class={`toast ${toast.tone}`}>
          <Mark tone={toast.tone} />
          <span>{toast.text}</span>
          <button type="button" onClick={dismiss}>
            Dismiss
          </button>
        </div>
      )}
    </div>
  );
}
