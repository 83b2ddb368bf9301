const key = "weir.token";

export const token = () => sessionStorage.getItem(key);
export const keepToken = (value: string) => sessionStorage.setItem(key, value);
export const forgetToken = () => sessionStorage.removeItem(key);

/** Moves the token of a link such as /#token=… out of the address, and reports whether there was one. */
export function takeTokenFromLink(): boolean {
  const given = /^#token=(.*)/.exec(location.hash)?.[1];
  if (given === undefined) return false;
  history.replaceState(null, "", location.pathname + location.search);
  keepToken(new URLSearchParams(`token=${given.replaceAll("+", "%2B")}`).get("token") ?? "");
  return true;
}
