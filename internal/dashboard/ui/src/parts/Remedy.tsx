import { few, plural } from "../format";
import type { Tone } from "../health/finding";
import { apply, remediesFor, type Step } from "../health/remedy";
import { useLive } from "../node/live";
import { link } from "../place";
import { Action } from "./Action";

const routesOf = (steps: Step[]) => few(steps.map(({ route }) => route));

/** Says what depends on an upstream, and degrades or restores its routes in one click. */
export function Remedy({ upstream, tone }: { upstream: string; tone: Tone }) {
  const live = useLive();
  const { own, degrade, restore, load, pages, fallingBack } = remediesFor(upstream, live);
  const pushers = [...live.status.bus.groups, ...live.status.queues].filter(({ push }) => push?.upstream === upstream);
  const lines = {
    "Degrade will switch": few(degrade.map(({ route, mode }) => `${route} to ${mode}`)),
    "Degraded now": routesOf(restore),
    "Part of the pages": few(pages),
    "Fallback of": few(fallingBack),
    "Gets pushes from": few(pushers.map(({ name }) => name)),
  };
  const button = (steps: Step[], verb: string, done: string, look?: "primary") => (
    <Action
      verb={verb}
      object={upstream}
      look={look}
      idle={steps.length === 0}
      run={() => apply(steps, load).then(() => `${done} ${routesOf(steps)}.`)}
    />
  );
  return (
    <div class="remedy">
      <ul>
        {Object.entries(lines).map(
          ([name, text]) =>
            text && (
              <li key={name}>
                {name}: <b>{text}</b>
              </li>
            ),
        )}
        {restore.length > 0 && degrade.length === 0 && tone === "bad" && (
          <li>It may look sick until restored routes try it again.</li>
        )}
      </ul>
      {own.length > 0 && (
        <div class="buttons">
          <a href={link("routes", { find: upstream })}>{plural(own.length, "route")}</a>
          {button(degrade, "Degrade", "Degraded", tone === "bad" || tone === "warn" ? "primary" : undefined)}
          {button(restore, "Restore", "Restored")}
        </div>
      )}
    </div>
  );
}
