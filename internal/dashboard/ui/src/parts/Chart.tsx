import { useLayoutEffect, useRef, useState } from "preact/hooks";
import UPlot from "uplot";
import { clock } from "../format";
import { useLive } from "../node/live";
import type { Figure } from "../node/point";
import { Panel } from "./Panel";

export interface ChartProps {
  title: string;
  write(value: number | null | undefined): string;
  headline: { figure: Figure; write: ChartProps["write"]; unit: string };
  lines: { figure: Figure; label: string; look: "first" | "second" | "third" }[];
  /** The least that the top of the scale may be. */
  top: number;
}

const height = 140;
const dashes = { first: [], second: [6, 3], third: [2, 3] };

export function Chart(props: ChartProps) {
  const { title, write, headline, lines } = props;
  const { points } = useLive();
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<UPlot | null>(null);
  const [pointed, setPointed] = useState<number | null>();
  const drawn = useRef<unknown>(null);

  useLayoutEffect(() => {
    const element = frame.current;
    if (!element) return;
    const chart = new UPlot(optionsOf(props, element, setPointed), [[], ...lines.map(() => [])], element);
    const resizes = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height }));
    resizes.observe(element);
    plot.current = chart;
    return () => {
      resizes.disconnect();
      chart.destroy();
    };
  }, []);

  useLayoutEffect(() => {
    if (drawn.current === points) return plot.current?.redraw(false); // the theme may have changed
    drawn.current = points;
    plot.current?.setData([
      points.map(({ at }) => at),
      ...lines.map(({ figure }) => points.map((p) => p[figure] ?? null)),
    ]);
  });

  const point = points.at(pointed ?? -1);
  return (
    <Panel title={title} look="chart" tools={pointed != null && point && <small>{clock(point.at * 1000)}</small>}>
      <p class="headline">
        <strong>{headline.write(point?.[headline.figure])}</strong> {headline.unit}
      </p>
      <div ref={frame} class="plot" role="img" aria-label={`${title} over the last minutes`} />
      <ul class="legend">
        {lines.map(({ figure, label, look }) => (
          <li key={figure}>
            <i class={look} />
            {label} <b>{write(point?.[figure])}</b>
          </li>
        ))}
      </ul>
    </Panel>
  );
}

function optionsOf(
  { lines, write, top }: ChartProps,
  frame: HTMLElement,
  point: (index?: number | null) => void,
): UPlot.Options {
  // A canvas knows no style sheet, so each colour is read from an element as it is drawn.
  const colourOf = (look: string) => getComputedStyle(frame.parentElement?.querySelector(`.${look}`) ?? frame).color;
  const axis = {
    stroke: () => getComputedStyle(frame).color,
    font: "11px -apple-system, Arial, sans-serif",
    ticks: { show: false },
  };
  return {
    width: frame.clientWidth,
    height,
    padding: [8, 4, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
    hooks: { setCursor: [(chart) => point(chart.cursor.idx)] },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - 60), last] },
      y: { range: (_, _least, most) => [0, most > top ? most * 1.1 : top] },
    },
    axes: [
      { ...axis, size: 24, space: 80, grid: { show: false }, values: (_, times) => times.map((t) => clock(t * 1000)) },
      {
        ...axis,
        size: 54,
        gap: 2,
        space: 26,
        grid: { stroke: () => getComputedStyle(frame).borderColor, width: 1 },
        values: (_, values) => values.map(write),
      },
    ],
    series: [
      {},
      ...lines.map(({ look }) => ({
        stroke: () => colourOf(look),
        fill: look === "first" ? () => colourOf(look).replace(")", ", 0.12)") : undefined,
        dash: dashes[look].map((length) => length * devicePixelRatio),
        width: 1.75,
        points: { show: false, size: 4, filter: loners },
      })),
    ],
  };
}

/** Finds the values between two gaps, which no line would show. */
function loners(chart: UPlot, series: number): number[] {
  const values = Array.from(chart.data[series] ?? []);
  return [...values.keys()].filter((i) => values[i] != null && values[i - 1] == null && values[i + 1] == null);
}
