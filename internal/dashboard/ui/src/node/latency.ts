import { sum } from "../format";

/** Estimates a quantile in seconds from a histogram, as Prometheus does. It is null for an empty one. */
export function quantile(q: number, counts: number[], bounds: number[]): number | null {
  let rank = q * sum(counts, (n) => n);
  for (const [i, count] of counts.entries()) {
    if (count > 0 && rank <= count) {
      const low = bounds[i - 1] ?? 0;
      return low + ((bounds[i] ?? low) - low) * (rank / count);
    }
    rank -= count;
  }
  return null;
}
