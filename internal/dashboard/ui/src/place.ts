/** Where in the dashboard the reader is, as in #/jobs/ID or #/jobs?queue=mail. */
export interface Place {
  view: string;
  item: string;
  query: URLSearchParams;
}

export function currentPlace(): Place {
  const [, view = "", item = "", query] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return { view, item, query: new URLSearchParams(query) };
}

export function link(path: string, query: Record<string, string> = {}): string {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${path}${given && `?${given}`}`;
}
